"""Running the checks over files and folders."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import UsageError
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.replacing import rewrite_file
from depute.core.text import well_formed
from depute.definitions.formats import OPENCODE_SETTINGS, format_by_content, format_of
from depute.definitions.loading import load_all
from depute.lint.claude_file import claude_findings, parser_findings
from depute.lint.claude_tools import tool_findings
from depute.lint.claude_values import value_findings
from depute.lint.descriptions import description_findings
from depute.lint.finding import Finding, Outcome
from depute.lint.house import house_findings
from depute.lint.ignoring import ignored_in
from depute.lint.intent import intent_findings
from depute.lint.known_agents import KnownAgents
from depute.lint.neighbours import neighbour_findings
from depute.lint.references import reference_findings
from depute.lint.rules import ON_REQUEST, check_id
from depute.lint.subject import Subject
from depute.lint.surroundings import Surroundings
from depute.lint.targets import Folder, Targets
from depute.runtime.places import find_places


def lint_paths(
    paths: Sequence[Path] = (),
    *,
    house: bool = False,
    fix: bool = False,
    verbose: bool = False,
    ignore: Collection[str] = (),
) -> Outcome:
    """Checks files, folders of agents, projects, plugins and marketplaces; with none, this project.

    Nothing is run or fetched. Raises `UsageError` for a missing path, an unknown rule, or nothing to check.
    """
    for rule in ignore:
        check_id(rule)
    places = find_places()
    targets = Targets(places)
    targets.add_all(paths)
    linter = _Linter(places, house=house, ignore={*ignore, *(() if verbose else ON_REQUEST)})
    linter.findings += (each for each in targets.findings if each.rule not in ignore)
    bounds = [places.root, *map(real_path, paths)] if fix else []
    for folder in targets.folders.values():
        linter.check(folder, may_fix_in=bounds)
    checked = {*linter.checked, *map(str, targets.manifests)}
    _check_not_empty(paths or [places.root], {*checked, *(each.path for each in targets.findings)})
    # What is left after fixing is not for `--fix` to mend.
    left = [replace(each, edit=None) for each in linter.findings] if fix else linter.findings
    return Outcome(_tidy(left, places), len(checked), _tidy(linter.fixed, places))


def _check_not_empty(paths: Sequence[Path], seen: Collection[str]) -> None:
    for path in filter(os.path.isdir, paths):
        starts = (os.path.join(os.path.abspath(path), ""), os.path.join(real_path(path), ""))
        if not any(f"{each}/".startswith(starts) for each in seen):
            raise UsageError(f"There is no agent, plugin or marketplace to check in {path}.")


class _Linter:
    def __init__(self, places: Places, *, house: bool, ignore: Collection[str]) -> None:
        self._places = places
        self._house = house
        self._ignore = ignore
        self._surroundings = {places.cwd: Surroundings(places)}
        self.checked: set[str] = set()
        self.findings: list[Finding] = []
        self.fixed: list[Finding] = []

    def check(self, folder: Folder, may_fix_in: Sequence[Path]) -> None:
        subjects = list(_read(folder, surroundings := self._around(folder)))
        # One such file holds many agents, and only its reader knows the lines of each.
        for subject in [each for each in subjects if each.file.name in OPENCODE_SETTINGS]:
            subjects.remove(subject)
            self._report(subject, list(parser_findings(subject)))
        if may_fix_in:
            subjects = [
                self._fixed(each, may_fix_in) if each.path in folder.chosen else each for each in subjects
            ]
        chosen = [each for each in subjects if each.path in folder.chosen]
        known = KnownAgents(folder, _names(folder, subjects), surroundings)
        among_others: dict[str, list[Finding]] = defaultdict(list)
        for finding in neighbour_findings(folder, subjects, chosen, surroundings):
            among_others[finding.path].append(finding)
        for subject in chosen:
            findings = [
                *_of_its_form(subject),
                *among_others[subject.path],
                *description_findings(subject),
                *reference_findings(subject, folder, surroundings, known),
                *intent_findings(subject, surroundings),
                *(house_findings(subject) if self._house else ()),
            ]
            self._report(subject, findings)

    def _report(self, subject: Subject, findings: list[Finding]) -> None:
        self.checked.add(subject.path)
        self.findings += self._kept(subject, findings)

    def _around(self, folder: Folder) -> Surroundings:
        project = folder.project and real_path(folder.project)
        cwd = project if project and project not in self._places.project_dirs else self._places.cwd
        if cwd not in self._surroundings:
            self._surroundings[cwd] = Surroundings(find_places(cwd))
        return self._surroundings[cwd]

    def _fixed(self, subject: Subject, bounds: Sequence[Path]) -> Subject:
        from depute.lint.fixing import fix

        # A stranger's link must not have a file elsewhere rewritten.
        if not any(map(real_path(subject.file).is_relative_to, bounds)):
            return subject
        after, mended = fix(subject, lambda each: self._kept(each, list(_of_its_form(each))))
        try:
            if mended:
                rewrite_file(subject.file, subject.data, after.data)
        except UsageError as error:
            self._report(subject, [subject.finding("not-saved", 1, str(error))])
        except OSError as error:
            message = f"The file cannot be saved: {error.strerror}."
            self._report(subject, [subject.finding("not-saved", 1, message, severity="error")])
        else:
            self.fixed += mended
            return after
        return subject

    def _kept(self, subject: Subject, findings: list[Finding]) -> list[Finding]:
        ignored, mistakes = ignored_in(subject)
        ignored.update(self._ignore)
        return [each for each in (*findings, *mistakes) if each.rule not in ignored]


def _names(folder: Folder, subjects: Sequence[Subject]) -> list[str]:
    prefix = f"{folder.plugin.name}:" if folder.plugin else ""
    return [prefix + each.definition.name for each in subjects]


def _read(folder: Folder, surroundings: Surroundings) -> Iterator[Subject]:
    limits = surroundings.limits
    for name in dict.fromkeys(folder.files):
        path = Path(name)
        # Outside a tool's own folder, a file is read as `--agents` would read it.
        format = "claude" if folder.plugin else format_of(path)
        if folder.scope == "flag" and not folder.plugin:
            format = format_by_content(path, limits)
        if format == "claude":
            found = [Subject.of(path, folder.scope, limits=limits)]
        else:
            around = () if folder.scope == "flag" else surroundings.other_tools_settings
            found = [Subject(each) for each in load_all(path, folder.scope, format, around, limits)]
        for each in found:
            if not (
                each.definition.is_readme or (name in folder.doubtful and each.definition.is_plain_markdown)
            ):
                yield each


def _of_its_form(subject: Subject) -> Iterator[Finding]:
    yield from parser_findings(subject)
    if subject.is_claudes:
        yield from claude_findings(subject)
        yield from value_findings(subject)
        yield from tool_findings(subject)


def _tidy(findings: list[Finding], places: Places) -> list[Finding]:
    shown = (
        replace(each, path=places.show(each.path), message=well_formed(each.message)) for each in findings
    )
    return sorted(dict.fromkeys(shown), key=lambda each: (each.path, each.line))
