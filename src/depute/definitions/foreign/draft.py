"""One file of another tool's, on its way to becoming a definition."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from depute.core.agent import MODES, mentions_guard
from depute.core.errors import nearest
from depute.core.rules import fold
from depute.core.text import first_few
from depute.definitions import values
from depute.definitions.definition import Definition, Problem, Severity
from depute.definitions.document import Document
from depute.definitions.fields import AgentBuilder
from depute.definitions.files import as_name
from depute.definitions.foreign.lines import Lines
from depute.definitions.foreign.toolset import FAMILIES, Toolset
from depute.definitions.frontmatter import UNREADABLE, Entry
from depute.definitions.keys import RESTRICTIONS, field_for, is_ambiguous
from depute.definitions.repeats import Keys, anywhere, in_a_guard, repeat_in
from depute.definitions.sources import Source

_T = TypeVar("_T")

_KEY_LINE = re.compile(r"\s*+([\w-]{1,40})\s*+:\s*+(?:[\[{]|[^\s,]*+\s*+(?:[,#]|$))")
_UNKNOWN_RESTRICTIONS = ("permission", "permissions", "policy", "policies")
_LOOSER_MODES = [fold(mode) for mode in MODES[MODES.index("acceptEdits") :]]


class Draft:
    """A mapping takes the entries that it knows. Of the rest, any restriction still holds."""

    def __init__(
        self,
        source: Source,
        lines: Lines | None = None,
        entries: Iterable[Entry] = (),
        problems: Iterable[Problem] = (),
        document: Document | None = None,
    ) -> None:
        self.source = source
        self.lines = lines or Lines()
        self.entries = list(entries)
        self.problems = list(problems)
        self.prompt = document.body if document else ""
        self.name = as_name(source.path.stem.removesuffix(".agent"))
        self.first_line = 1
        self.fields: dict[str, Entry] = {}
        self.tools = Toolset()
        self.is_manual = self._is_retired = False
        self._document = document
        self._taken: dict[str, int] = {}

    def take(
        self,
        key: str,
        convert: Callable[[Any], _T],
        *,
        restricts: bool = False,
        exactly: bool = False,
        where: Callable[[Keys], bool] = anywhere,
    ) -> _T | None:
        """The value of `key`. A restriction is found though misspelt, unless it is wanted `exactly`.

        A bad one rejects the file. So does a key that is set twice within it, in a part `where` it restricts.
        """
        found = [each for each in self.entries if _means(each.key, key, loosely=restricts and not exactly)]
        taken = {each.key for each in found}
        self.entries = [each for each in self.entries if each.key not in taken]
        severity: Severity = "error" if restricts else "warning"
        if not found:
            self.problems += self._buried(key) if restricts else ()
            return None
        entry, self._taken[key] = found[0], found[0].line
        if found[1:]:
            self.report("repeated-key", severity, found[1].line, f"`{key}` is also set on line {entry.line}.")
        if restricts and (repeat := repeat_in(entry.key, entry.value, where)):
            self.report("repeated-key", "error", entry.line, repeat)
        if fold(entry.key) != fold(key):
            self.report("misspelt-key", "warning", entry.line, f"`{entry.key}` was read as `{key}`.")
        try:
            if entry.value is UNREADABLE:
                raise ValueError("followed by its value alone, but unindented text comes after it")
            return None if entry.value is None and not restricts else convert(entry.value)
        except ValueError as error:
            message = f"`{entry.key}` must be {error}"
            self.report("bad-value", severity, entry.line, message + "." * (message[-1] not in ".?"))
            return None

    def carry(self, key: str, field: str, convert: Callable[[Any], Any]) -> None:
        """Makes the value of `key` that of one of `Agent`'s fields."""
        if (value := self.take(key, convert, restricts=field in RESTRICTIONS)) is not None:
            self.set(field, value, self.line(key))

    def set(self, field: str, value: Any, line: int = 1) -> None:
        self.fields[field] = Entry(field, line, value)

    def identify(self) -> None:
        self.name = self.take("name", values.word) or self.name
        self.carry("description", "description", values.prose)

    def list_tools(self, meanings: Mapping[str, Sequence[str]], severity: Severity) -> None:
        """`meanings` has depute's tools, if any, for each name in the file."""
        self.tools.listed = [tool for tools in meanings.values() for tool in tools]
        if lacking := [name for name, tools in meanings.items() if not tools]:
            message = f"The agent runs without tools that depute lacks: {first_few(lacking, 8)}."
            line = self.line("tools", lacking[0])
            self.report("unknown-tool", severity if self.tools.listed else "warning", line, message)

    def pass_over(self, *keys: str) -> None:
        """These mean something to the other tool, restrict nothing, and have no effect here."""
        folded = {*map(fold, keys)}
        self.entries = [each for each in self.entries if fold(each.key) not in folded]

    def line(self, key: str, *words: str) -> int:
        """Of an entry that was taken, or of some words within its value."""
        line = self._taken.get(key, self.first_line)
        return self.lines.find(line, *words) if words else line

    def report(self, rule: str, severity: Severity, line: int, message: str) -> None:
        self.problems.append(Problem(rule, severity, line, message))

    def stricter(self, line: int, what: str, result: str) -> None:
        self.report("made-stricter", "warning", line, f"depute cannot apply {what}, so {result}.")

    def ask_always(self, line: int, what: str) -> None:
        self.tools.asks.update(FAMILIES)
        self.stricter(line, what, "every call needs approval")

    def retire(self, line: int, why: str) -> None:
        """The file is sound, but its agent does not run."""
        self._is_retired = True
        self.report("not-run", "info", line, why)

    def take_hooks(self, convert: Callable[[Any], dict[str, Any]]) -> None:
        """A guard that was written for other tools' names and arguments would let everything pass."""
        is_guard = any(fold(each.key) == "hooks" and mentions_guard(each.value) for each in self.entries)
        if hooks := self.take("hooks", convert, restricts=is_guard, where=in_a_guard):
            self.set("hooks", hooks, self.line("hooks"))
        if is_guard:
            self.ask_always(self.line("hooks"), "a PreToolUse hook to calls in the form that it expects")

    def adopt(self, other: "Draft", problems: Iterable[Problem]) -> None:
        """Problems of another file that this agent depends on."""
        for each in problems:
            moved = replace(each, line=1, message=f"{other.source.path}:{each.line}: {each.message}")
            self.problems.append(each if other.source.path == self.source.path else moved)

    def finish(self) -> Definition:
        source, (tools, denied) = self.source, self.tools.lists()
        entries = [Entry("name", self.line("name"), self.name), *self.fields.values()]
        entries += [] if tools is None else [Entry("tools", self.line("tools"), tools)]
        entries += [Entry("disallowedTools", self.line("tools"), denied), *self._left_over()]
        is_sound = all(each.severity != "error" for each in self.problems) and not self._is_retired
        builder = AgentBuilder(entries, self.name, self.problems) if is_sound else None
        problems = (each.outside_claude_code() for each in (builder or self).problems)
        return Definition(
            name=self.name,
            agent=builder.build(self.prompt) if builder else None,
            scope=source.scope,
            path=source.path,
            format=source.format,
            problems=tuple(sorted(dict.fromkeys(problems), key=lambda each: each.line)),
            is_manual=self.is_manual,
        )

    def _left_over(self) -> Iterator[Entry]:
        """People share one file among tools, so Claude Code's restrictions hold here too."""
        for entry in self.entries:
            field = field_for(entry.key)
            if field in RESTRICTIONS or (field == "hooks" and mentions_guard(entry.value)):
                yield from () if _loosens(field, entry.value) else (entry,)
            elif is_ambiguous(entry.key, entry.value) or fold(entry.key) in _UNKNOWN_RESTRICTIONS:
                message = f"`{entry.key}` looks like a restriction, but is not a field of this format."
                self.report("ambiguous-key", "error", entry.line, message)
            else:
                self.report("unknown-key", "info", entry.line, f"`{entry.key}` has no effect in depute.")

    def _buried(self, key: str) -> Iterator[Problem]:
        """Indented into the description, or just past the `---`."""
        if not (document := self._document):
            return
        front = enumerate(document.frontmatter.split("\n"), document.first_line)
        described = self._taken.get("description", 0)
        end = min((each for each in self._all_lines() if each > described), default=None)
        in_prose = [each for each in front if described and described < each[0] < (end or each[0] + 1)]
        told = {each.line for each in self.problems if each.severity == "error"}
        for number, line in (*in_prose, *document.doubtful_lines):
            if number not in told and (match := _KEY_LINE.match(line)) and match[1] == key:
                message = f"`{key}` restricts nothing here. Put it, unindented, between the `---` lines."
                yield Problem("buried-restriction", "error", number, message)

    def _all_lines(self) -> list[int]:
        return [*self._taken.values(), *(each.line for each in self.entries)]


def _means(written: str, key: str, *, loosely: bool) -> bool:
    written, key = fold(written), fold(key)
    is_near = loosely and len(key) > 6 and abs(len(written) - len(key)) <= 1
    return written == key or (is_near and nearest(written, [key], cutoff=0.85) is not None)


def _loosens(field: str | None, value: Any) -> bool:
    word = fold(value) if isinstance(value, str) else str(value is not False).lower()
    return word in {"permissionMode": _LOOSER_MODES, "readOnly": ("false", "no", "off")}.get(field or "", ())
