"""Deciding on shell commands."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import dropwhile
from pathlib import Path

from depute.core.rules import PlacedRule
from depute.core.tools import Runs
from depute.permissions import commands, operands, protected
from depute.permissions.by_path import FileRules, Target
from depute.permissions.covered import covered_by
from depute.permissions.decision import (
    Decision,
    allowed_by,
    asked_by,
    beyond_limits,
    by_mode,
    denied_by,
    maybe_covered_by,
    strictest,
)
from depute.permissions.expansions import might_cover
from depute.permissions.readings import possible_scripts
from depute.permissions.shell_syntax import Part, Word, parse
from depute.permissions.terms import Terms

CommandRule = tuple[str, PlacedRule]

_FILE_IN_GIT = re.compile(r"[\w./~^@-]*:[\w.][^:]*")


class CommandCase:
    """One command under one agent's terms. Deciding blocks, to look at the files that it names."""

    def __init__(self, access: Runs, terms: Terms, files: FileRules) -> None:
        self._terms = terms
        self._files = files
        self._network = access.network
        self._script = parse(access.command)
        self._scripts = possible_scripts(self._script)
        self._readings = list(dict.fromkeys(part for script in self._scripts for part in script.parts))
        self._locator = operands.Locator(self._scripts, terms)
        self._harmless = terms.read_only and terms.sandboxed

    def decide(self) -> Decision:
        restrictions = (*self._by_rules(), *self._on_changes(), *self._on_reading(), *self._on_history())
        return strictest((self._on_hazard(), *restrictions)) or self._by_grant_or_mode()

    def _on_hazard(self) -> Decision | None:
        cause = not commands.script_only_observes(self._script) and self._files.hazard_to_writes()
        return Decision("ask", cause) if cause else None

    def _by_rules(self) -> Iterator[Decision]:
        rules = self._terms.rules
        for restricting, decision in ((rules.deny, denied_by), (rules.ask, asked_by)):
            for specifier, placed in _on_commands(restricting):
                if any(commands.covers(specifier, part) for part in self._readings):
                    yield decision(placed)
                elif self._might_run(specifier):
                    yield maybe_covered_by(placed)
        for only in filter(None, map(_on_commands, self._terms.only)):
            if self._script.outputs or not self._matching_every_part(only):
                yield beyond_limits(placed for _, placed in only)

    def _might_run(self, specifier: str) -> bool:
        if self._harmless and not self._network:
            return False  # Whatever it turns out to be, it can do nothing.
        parts = self._readings
        # A rule against an option of any program, such as `* --no-verify*`, is not aimed at `wc` or `ls`.
        if re.match(r"\*\s*-", specifier):
            looks = commands.script_only_observes(self._script)
            parts = [part for part in parts if not (looks or commands.only_observes(part))]
        return any(might_cover(specifier, part) for part in parts)

    def readings(self) -> list[str]:
        """Each command that it may run, without quotes or launchers."""
        return [" ".join(word.text for word in part) for part in self._readings]

    def read_files(self) -> list[Path]:
        """Those that it plainly reads."""
        words = [word for part in self._readings for word in operands.read_by(part)]
        words += (word for script in self._scripts for word in script.inputs)
        return [each.real for each in self._targets(words) if os.path.isfile(each.real)]

    def changed_paths(self) -> list[Path]:
        """Those that it plainly changes, with all beneath them."""
        paths = {each.real for each in self._targets(self._changed_words())}
        for part in (each for each in self._readings if each[0].text in ("cp", "mv", "ln")):
            names = [each.named.name for each in self._targets(part[1:-1])]
            for folder in (each.real for each in self._targets(part[-1:]) if each.is_folder):
                paths = paths - {folder} | {folder / name for name in names}
        return sorted(paths)

    def _changed_words(self) -> list[Word]:
        outputs = [word for script in self._scripts for word in script.outputs]
        return [*outputs, *(word for part in self._readings for word in self._changed_by(part))]

    def _on_changes(self) -> Iterator[Decision | None]:
        files, terms, changed = self._files, self._terms, self._changed_words()
        unlocking = [word for part in self._readings if part[0].text == "rm" for word in part[1:]]
        locks = [each for each in self._targets(unlocking) if all(map(protected.is_git_lock, each.names))]
        if not (self._harmless and not self._network) and self._removes_critical_path():
            yield Decision("ask", "it removes a folder that holds the project, the home folder or the system")
        for target in self._targets(changed):
            yield files.denial(target, writes=True)
            if not (self._harmless or target.real.is_relative_to(terms.tmp)):
                yield files.limit(target, writes=True)
                yield files.question(target, writes=True)
                yield None if target in locks else files.protection(target)
        yield from () if self._harmless else self._on_trespass(dict.fromkeys(changed))
        if terms.guards_paths and not self._harmless:
            yield from map(self._futility, dict.fromkeys(changed))
        is_guarded = terms.guards_paths or self._harmless
        if files.unwritable and not is_guarded and not all(map(self._locator.is_certain, changed)):
            yield maybe_covered_by(files.unwritable[0].placed)

    def _on_trespass(self, changed: Iterable[Word]) -> Iterator[Decision | None]:
        """The sandbox stops the rest.

        A folder above its own paths may be named, as to `cp`. A bare word may be the value of an option.
        """
        terms = self._terms
        projects = (*terms.places.trees, terms.places.users.root)
        for word in filter(self._locator.is_certain, changed):
            found = [
                any(map(each.real.is_relative_to, projects))
                and (os.path.lexists(each.real) or "/" in word.text or word in self._script.outputs)
                and not any(each.real in path.parents for path in terms.owned or ())
                and self._files.trespass(each)
                for each in self._targets([word])
            ]
            # In a copy, a link to the user's dependencies leads to a layer over them.
            if found and all(found) and not (terms.places.is_mounted and terms.owned is None):
                yield found[0] or None

    def _changed_by(self, part: Part) -> list[Word]:
        """`mkdir` does nothing to a folder that is there."""
        words = operands.changed_by(part)
        if part[0].text != "mkdir":
            return words
        is_certain = self._locator.is_certain
        there = {word for word in words if all(each.is_folder for each in self._targets([word]))}
        return [word for word in words if not (word in there and is_certain(word))]

    def _futility(self, word: Word) -> Decision | None:
        """Nobody should be asked to approve what the sandbox will then refuse or undo."""
        targets, places = self._targets([word]), self._terms.places

        def is_guarded(target: Target) -> bool:
            is_protected = self._files.protection(target) and not target.real.is_relative_to(self._terms.tmp)
            return bool(is_protected) and protected.is_kept_from_commands(target.real, places)

        if not (targets and self._locator.is_certain(word) and all(map(is_guarded, targets))):
            return None
        return Decision("deny", f"no command may change the protected path {word.text}: use Write or Edit")

    def _removes_critical_path(self) -> bool:
        """`rm` of the root or its children, the home folder, or the working folder or its parents."""
        places = self._terms.places
        removed = (word for part in self._readings if part[0].text == "rm" for word in part[1:])
        whole = (Word(word.text.removesuffix("*") or ".", word.literal) for word in removed if word.text)
        paths = (path for word in whole if word.text[0] != "-" for path in self._locator.paths(word))
        return any(
            len(path.parts) <= 2
            or places.home.is_relative_to(path)
            or places.cwd.is_relative_to(path)
            or places.users.cwd.is_relative_to(path)
            for path in (Path(os.path.normpath(path)) for path in paths)
        )

    def _on_reading(self) -> Iterator[Decision | None]:
        """A sandbox hides denied files, and the rest of the command can run. Without one, this must do."""
        files = self._files
        if self._terms.guards_paths or self._harmless:
            return
        # Landlock hides a file by its name, which a writer can change.
        parts = [part for part in self._readings if not self._terms.sandboxed or part[0].text in ("mv", "ln")]
        read = [word for part in parts for word in operands.read_by(part)]
        read += [word for script in self._scripts for word in script.inputs if not self._terms.sandboxed]
        targets = self._targets(read)
        for target in targets:
            yield files.denial(target, writes=False) or files.question(target, writes=False)
        folders = [target.real for target in targets if target.is_folder]
        is_certain = all(map(self._locator.is_certain, read))
        for rule in files.unreadable if folders or not is_certain else ():
            if any(not is_certain or any(map(path.is_relative_to, folders)) for path in covered_by([rule])):
                yield maybe_covered_by(rule.placed)

    def _on_history(self) -> Iterator[Decision | None]:
        terms = self._terms
        for word in (word for part in self._readings for word in operands.read_from_git(part)):
            for target in self._targets([word, Word(f"{terms.places.root}/{word.text}")]):
                yield self._files.denial(target, writes=False) or self._files.question(target, writes=False)
        observes = terms.sandboxed and commands.script_only_observes(self._script)
        if self._harmless or (observes and not self._network):
            return  # The sandbox takes denied files out of what git holds.
        printing = filter(operands.prints_history, self._readings)
        if not all(map(self._prints_only_named, printing)) and (exposed := self._files.exposure_in_git()):
            hint = " (git's reading commands need no approval when run alone)"
            yield Decision(
                "ask", f"git may print {exposed}{hint if terms.sandboxed and not observes else ''}"
            )

    def _prints_only_named(self, part: Part) -> bool:
        """Whether git is limited to single files that may be read."""
        if self._redirects_git or not (words := operands.plain_operands(part)):
            return False
        if part[1].text in ("show", "cat-file") and all(_FILE_IN_GIT.fullmatch(word.text) for word in words):
            return True  # Each was judged as a read.
        if Word("--") in words:
            end = words.index(Word("--"))
            named = words[end + 1 :] if all(map(self._is_revision, words[:end])) else []
        else:  # Revisions come first, and git refuses a word that could be either.
            named = list(dropwhile(self._is_revision, words))
        return bool(named) and all(map(self._is_readable_file, named))

    @cached_property
    def _redirects_git(self) -> bool:
        return any(map(operands.redirects_git, self._readings))

    def _is_revision(self, word: Word) -> bool:
        """Not a bare id, which may be a file's own, and then no path narrows it."""
        is_plain = re.fullmatch(r"\w[\w./~^@-]*", word.text) and not re.search(
            r"(?i)(^|\.\.|-g)[\da-f]{4,}(\.\.|$)", word.text
        )
        return bool(is_plain) and not any(os.path.lexists(each.named) for each in self._targets([word]))

    def _is_readable_file(self, word: Word) -> bool:
        targets = self._targets([word]) if self._locator.is_certain(word) else []
        return any(os.path.isfile(each.real) for each in targets) and not any(
            each.is_folder or each.under(self._files.unreadable) for each in targets
        )

    def _targets(self, words: Iterable[Word]) -> list[Target]:
        return [Target.at(path) for word in dict.fromkeys(words) for path in self._locator.paths(word)]

    def _by_grant_or_mode(self) -> Decision:
        terms, script = self._terms, self._script
        if self._harmless and not self._network:
            return Decision("allow", "the sandbox confines a read-only agent's commands, in every mode")
        if terms.bypasses or (terms.mode == "auto" and terms.guards_paths and not self._network):
            return by_mode(terms.mode)
        allowing = [each for each in _on_commands(terms.rules.allow) if each[1].rule.grants("Bash")]
        if self._network:
            naming = self._matching_every_part([each for each in allowing if not each[0].startswith("*")])
            if naming and self._outputs_are_allowed:
                return _allowed_by_all(naming)
            return Decision("ask", grant=self._rule_to_suggest())
        if bare := terms.allowing("Bash"):
            return allowed_by(bare)
        rest = [part for part in script.parts if not self._mode_allows(part)]
        matching = [_first_allowing(allowing, part) for part in rest]
        if script.plain and all(matching) and self._outputs_are_allowed:
            return _allowed_by_all(filter(None, matching)) if matching else by_mode(terms.mode)
        why = "it may change the project" if terms.sandboxed else "no sandbox confines it"
        reason = f"{why}, and neither a rule nor the mode {terms.mode} allows it"
        return Decision("ask", reason, self._rule_to_suggest(), routine=True)

    def _mode_allows(self, part: Part) -> bool:
        terms = self._terms
        if commands.only_observes(part):
            # With a redirection the project is writable, and git may run what its configuration names.
            return terms.guards_paths or (terms.sandboxed and not self._script.outputs)
        if not (terms.guards_paths and terms.mode == "acceptEdits" and commands.only_moves_files(part)):
            return False
        # What cannot be located is left to the sandbox.
        bare = commands.without_wrappers(part)
        read = operands.read_by(bare) if bare[0].text != "sed" else []
        return self._may("Edit", self._changed_by(bare)) and self._may("Read", read)

    @cached_property
    def _outputs_are_allowed(self) -> bool:
        outputs, terms = self._script.outputs, self._terms
        is_confined = terms.guards_paths and terms.mode == "acceptEdits" and not self._network
        return (is_confined or all(map(self._locator.is_certain, outputs))) and self._may("Edit", outputs)

    def _may(self, tool: str, words: Iterable[Word]) -> bool:
        decisions = (self._files.decide(tool, each, writes=tool == "Edit") for each in self._targets(words))
        return all(decision.verdict == "allow" for decision in decisions)

    def _matching_every_part(self, rules: Sequence[CommandRule]) -> list[PlacedRule]:
        matching = [_first_allowing(rules, part) for part in self._script.parts]
        return list(filter(None, matching)) if self._script.plain and all(matching) else []

    def _rule_to_suggest(self) -> str:
        parts = [part for part in self._script.parts if part]
        specifiers = [commands.specifier_for(part) for part in parts]
        if not (self._script.plain and self._outputs_are_allowed and all(specifiers)):
            return ""
        rules = dict.fromkeys(f"Bash({each})" for each in specifiers)
        return f"--allowedTools {shlex.quote(','.join(rules))}"


def _on_commands(rules: Iterable[PlacedRule]) -> list[CommandRule]:
    about = (each for each in rules if each.rule.names("Bash") and not each.rule.is_step)
    return [(each.rule.specifier, each) for each in about if each.rule.specifier]


def _first_allowing(rules: Iterable[CommandRule], part: Part) -> PlacedRule | None:
    return next((placed for specifier, placed in rules if commands.allows(specifier, part)), None)


def _allowed_by_all(rules: Iterable[PlacedRule]) -> Decision:
    first, *more = dict.fromkeys(rules)
    if not more:
        return allowed_by(first)
    return Decision("allow", f"the allow rules {' and '.join(map(str, (first, *more)))} cover it")
