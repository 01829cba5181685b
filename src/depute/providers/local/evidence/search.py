"""Searches for what a task asks about, and boils the results down to a few labelled lines."""

from collections.abc import Iterable

from depute.providers.local.evidence import words
from depute.providers.local.evidence.clues import Clues
from depute.providers.local.evidence.ranking import Ranker
from depute.providers.local.evidence.source import (
    Line,
    definition_pattern,
    enclosing,
    parse_grep,
    scope_pattern,
)
from depute.providers.local.evidence.steps import Findings, Plan, Step

NOT_FOUND = "I did not find it in the source."

_LINES_SHOWN = 5
_LINES_WEIGHED = 8
_LINE_WIDTH = 160
_FILES_OUTLINED = 4
_OUTLINE_PAGES = 4
_LINES_OF_A_VALUE = 6
_LINES_OF_A_BODY = 30
_NOT_PROSE = "!*.{md,rst,txt,json,lock,svg,html}"
_SETTINGS_FILES = "*.{json,yaml,yml} !*lock*"


def search(clues: Clues, *, may_read: bool) -> Plan[Findings]:
    if clues.names:
        found = yield from _lines_naming(clues)
    else:
        found = yield from _lines_about(clues)
    names = " or ".join(clues.names)
    if found == [] and names and clues.want:
        return Findings(
            f"A search of the source found no {'use' if clues.want == 'uses' else 'trace'} of {names}."
        )
    if not found:
        return _miss([]) if found == [] and clues.seeks_a_place else Findings()

    ranker = Ranker(clues, found)
    candidates = ranker.best(found, _LINES_WEIGHED, {})
    scopes = yield from _scopes(candidates)
    best = ranker.contenders(candidates, _LINES_SHOWN, scopes)
    is_on_the_mark = ranker.is_on_the_mark(best[0])
    if clues.seeks_a_place and not is_on_the_mark:
        return _miss(best)
    entries = dict(_entry(line, scopes.get(line), clues) for line in best)
    shown = [f"Uses of {names}:" if clues.want == "uses" else "Search results, best first:"]
    shown += [f"- `{place}`{about}" for place, about in entries.items()]
    if clues.want == "uses" and len(found) > len(best):
        shown.append(f"Other lines that mention it: {len(found) - len(best)}")
    if may_read and is_on_the_mark and (count := _lines_to_read(best[0], clues)):
        (read,) = yield [Step("Read", {"file_path": best[0].path, "offset": best[0].number, "limit": count})]
        if not read.is_error:
            shown.append(f"\nFrom {best[0].path}:\n{read.content}")
    is_look_up = is_on_the_mark and clues.want in ("definition", "value", "uses")
    return Findings("\n".join(shown), tuple(entries) if is_look_up else ())


def _miss(nearest: list[Line]) -> Findings:
    """Left to answer freely, a small model would make up a likely file, and what is in it."""
    # Only names are quoted: the reply is searched for calls, so a file's own text must stay out of it.
    places = ", ".join(f"`{line.place}`" + (f" ({line.defines})" if line.defines else "") for line in nearest)
    admission = NOT_FOUND + (f" The nearest lines are {places}." if places else "")
    return Findings("A search of the source found nothing that fits the question.", admission=admission)


def _lines_naming(clues: Clues) -> Plan[list[Line] | None]:
    """Definitions or uses, whichever is wanted, and never both: a small model takes one for the other."""
    if clues.want != "uses" and (found := (yield from _grep(map(definition_pattern, clues.names)))):
        return found
    # Calls get a search of their own, or other mentions could crowd them out.
    found = yield from _grep(rf"\b{name}{end}" for name in clues.names for end in (r"\(", r"\b"))
    if found and clues.want == "uses":
        return [line for line in found if not line.is_comment and line.defines not in clues.names]
    return found


def _lines_about(clues: Clues) -> Plan[list[Line] | None]:
    found = yield from _grep(_keyword_patterns(clues.keywords), ignore_case=True)
    if found == [] and clues.seeks_a_place:
        key = rf'^\s*"?[\w-]*{_any_of(clues.keywords)}[\w-]*"?\s*:'
        return (yield from _grep([key], ignore_case=True, files=_SETTINGS_FILES))
    return found


def _keyword_patterns(keywords: tuple[str, ...]) -> list[str]:
    """Several narrow searches, because a result is cut short in the order of paths, not of merit."""
    patterns = [definition_pattern(rf"\w*{_any_of([keyword])}\w*") for keyword in keywords]
    if len(keywords) > 1:
        patterns.append(definition_pattern(rf"(?:\w*{_any_of(keywords)}){{2}}\w*"))
    if len(keywords) > 2:  # a comment or a message that says the same thing
        others = {keyword: _any_of(each for each in keywords if each != keyword) for keyword in keywords}
        patterns.append("|".join(rf"\b{rest}.* {_any_of([each])}.* {rest}" for each, rest in others.items()))
    return patterns


def _any_of(keywords: Iterable[str]) -> str:
    return f"(?:{'|'.join(spelling for keyword in keywords for spelling in words.spellings(keyword))})"


def _grep(
    patterns: Iterable[str], *, ignore_case: bool = False, files: str = _NOT_PROSE
) -> Plan[list[Line] | None]:
    """None if no search could be made, which is not the same as finding nothing."""
    options = {"output_mode": "content", "glob": files, "-i": ignore_case}
    results = yield [Step("Grep", {"pattern": pattern, **options}) for pattern in patterns]
    if not (outputs := [result.content for result in results if not result.is_error]):
        return None
    return [line for line in dict.fromkeys(parse_grep("\n".join(outputs))) if not line.is_import]


def _scopes(lines: list[Line]) -> Plan[dict[Line, Line]]:
    """The function or type around each line, from outlines of their files."""
    nested = [line for line in lines if line.indent]
    outlines: dict[str, list[Line]] = {}
    unfinished = list(dict.fromkeys(line.path for line in nested))[:_FILES_OUTLINED]
    for _ in range(_OUTLINE_PAGES):
        if not unfinished:
            break
        options = {"pattern": scope_pattern(), "output_mode": "content", "-o": True}
        results = yield [
            Step("Grep", {**options, "path": path, "offset": len(outlines.get(path, ()))})
            for path in unfinished
        ]
        for path, result in zip(list(unfinished), results, strict=True):
            page = [] if result.is_error else parse_grep(result.content)
            outlines.setdefault(path, []).extend(page)
            was_cut = page and len(page) < len(result.content.strip().splitlines())
            if not was_cut or all(line.number < page[-1].number for line in nested if line.path == path):
                unfinished.remove(path)
    known = (line for line in nested if line.path not in unfinished)
    return {line: scope for line in known if (scope := enclosing(line, outlines.get(line.path, [])))}


def _lines_to_read(line: Line, clues: Clues) -> int:
    if line.opens_scope and clues.want in ("behaviour", "value", None):
        return _LINES_OF_A_BODY
    return _LINES_OF_A_VALUE if clues.want == "value" and line.text.rstrip().endswith(tuple("([{=\\")) else 0


def _entry(line: Line, scope: Line | None, clues: Clues) -> tuple[str, str]:
    """A place, and what to say of it."""
    text = line.text.strip()[:_LINE_WIDTH]
    if not scope:
        return line.place, f": {text}"
    owner = f"{'class' if scope.opens_type else 'function'} `{scope.defines}`"
    if clues.want == "definition" and line.is_comment:  # it describes the thing that was asked for
        return scope.place, f": {owner}: {text}"
    return line.place, f" in {owner}: {text}"
