"""Moving a project's setup to a stage. Its restrictions hold in both places, and its grants on the stage."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from depute.context.handbook import Handbook
from depute.core.globs import literally
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.rules import EDITING_TOOLS, READING_TOOLS, PlacedRule, Rule, Rules
from depute.permissions.paths import PathRule
from depute.runtime.options import Options
from depute.runtime.setup import Setup
from depute.runtime.stage import Stage

_FROM_OUTSIDE = re.compile(r"""["']?([/~$]|\.\./)""")


def staged(stage: Stage, options: Options) -> Setup:
    """Blocks. Of `options`, those that `load_setup` reads must be the ones that `stage.setup` had."""
    setup, project = stage.setup, stage.setup.places
    places = replace(project, cwd=stage.folder, root=stage.folder, extra_dirs=(), state=stage.state)
    return replace(
        setup,
        options=options,
        places=places,
        rules=moved_rules(setup.rules, project, stage.folder),
        # Instructions and a standing mode are about the user's own work.
        handbook=Handbook(places, ["project"], (), trusted=False),
        claude=replace(setup.claude, mode=None, agent=None, base_ref=None),
        settings=replace(setup.settings, undo=True),
        lent=(*project.extra_dirs, *kept_in_project(setup)),
    )


def moved_rules(rules: Rules, project: Places, folder: Path, *, is_in_reach: bool = True) -> Rules:
    """For work in `folder`, which must leave `project` as it is, if a path can lead there."""

    def moved(placed: PlacedRule) -> PlacedRule:
        return replace(placed, anchor=folder) if placed.anchor.is_relative_to(project.root) else placed

    def in_both(restrictions: tuple[PlacedRule, ...]) -> tuple[PlacedRule, ...]:
        left_behind = (each for placed in restrictions for each in _held_to(project, placed))
        carried = (each for placed in restrictions for each in _carried(placed, project, folder))
        return tuple(dict.fromkeys((*map(moved, restrictions), *restrictions, *left_behind, *carried)))

    untouched = (
        PlacedRule(Rule("Edit", f"/{literally(str(tree))}/**"), "a run in a throwaway folder", tree)
        for tree in project.trees
        if is_in_reach and not folder.is_relative_to(tree)
    )
    return Rules(tuple(map(moved, rules.allow)), in_both(rules.ask), (*in_both(rules.deny), *untouched))


def _held_to(project: Places, placed: PlacedRule) -> Iterator[PlacedRule]:
    """A relative path starts from where the agent works, which is no longer the project."""
    rule = placed.rule
    if rule.specifier and rule.tool in READING_TOOLS + EDITING_TOOLS and not rule.specifier.startswith("/"):
        yield replace(placed, anchor=project.cwd)
        if "/" not in rule.specifier.removesuffix("/**").rstrip("/"):
            anywhere = replace(rule, specifier=f"./**/{rule.specifier}")
            yield from (PlacedRule(anywhere, placed.source, tree) for tree in project.trees)


def _carried(placed: PlacedRule, project: Places, folder: Path) -> Iterator[PlacedRule]:
    """What a path from outside covers in the project, it covers in `folder` too."""
    rule = placed.rule
    if rule.tool in READING_TOOLS + EDITING_TOOLS and _FROM_OUTSIDE.match(rule.specifier or ""):
        for start, rest in PathRule(placed, project, restricts=True).patterns():
            pattern = [*map(literally, start.parts[1:]), *filter(None, rest.split("/"))]
            for below in _remainders(pattern, project.root.parts[1:]):
                specifier = "/".join(["", literally(str(folder)), *below])
                yield replace(placed, rule=replace(rule, specifier=specifier))


def _remainders(pattern: list[str], names: tuple[str, ...]) -> Iterator[list[str]]:
    """Each way for the pattern to go on, once it has matched these folders."""
    if not names or not pattern:
        yield pattern
    elif pattern[0] == "**":
        yield from _remainders(pattern, names[1:])
        yield from _remainders(pattern[1:], names)
    elif pattern[0].lower() == literally(names[0]).lower() or fnmatchcase(
        names[0].lower(), pattern[0].lower()
    ):
        yield from _remainders(pattern[1:], names[1:])


def kept_in_project(setup: Setup) -> Iterator[Path]:
    """The folders of skills and plugins that agents could read by being in the project."""
    skills = (real_path(folder / ".claude" / "skills") for folder in setup.places.project_dirs)
    folders = (*skills, *(plugin.root for plugin in setup.plugins))
    return (each for each in folders if each.is_relative_to(setup.places.root) and each.is_dir())
