"""Deciding on reading and changing files."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from depute.core.links import passes_project_link, real_path
from depute.core.rules import EDITING_TOOLS, READING_TOOLS, PlacedRule
from depute.permissions import protected
from depute.permissions.covered import covered_by
from depute.permissions.decision import Decision, allowed_by, asked_by, beyond_limits, by_mode, denied_by
from depute.permissions.paths import PathRule
from depute.permissions.terms import Terms

ORDINARY_CHANGE = "it changes a file, which the mode "
"""Begins the reason when nothing but the mode stands in the way."""
_PROCESS_SECRETS = re.compile(r"/proc/.*/(environ|mem)")


class Target(NamedTuple):
    """`real` is `named` with its links followed. A restriction binds either, and a grant needs both."""

    named: Path
    real: Path
    is_folder: bool

    @classmethod
    def at(cls, written: Path, follow: Callable[[Path], Path] = real_path) -> "Target":
        """Blocks."""
        written = Path(str(written).partition("\0")[0])
        real = follow(written)
        # POSIX lets two leading slashes mean something else, so `normpath` keeps them.
        return cls(Path(os.path.normpath(re.sub("^/+", "/", str(written)))), real, os.path.isdir(real))

    @property
    def names(self) -> tuple[Path, Path]:
        return self.named, self.real

    def under(self, rules: Iterable[PathRule]) -> PlacedRule | None:
        """The first rule that covers it by either name."""
        names = set(self.names)
        covering = (each for each in rules for name in names if each.covers(name, is_folder=self.is_folder))
        return next((each.placed for each in covering), None)


class FileRules:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        places = terms.places
        self._folders = (places.root, places.users.root, *places.extra_dirs)
        self._deny = self._compile(terms.rules.deny, restricts=True)
        self._ask = self._compile(terms.rules.ask, restricts=True)
        self._allow = self._compile(terms.rules.allow, restricts=False)
        self._only = [self._compile(each, restricts=False) for each in terms.only]
        # A search's results and a command's files never come to the gate, so there an ask rule denies.
        self.unreadable = _about(self._deny + self._ask, READING_TOOLS)
        self.unwritable = _about(self._deny + self._ask, EDITING_TOOLS)
        self._holds_home = any(map(places.home.is_relative_to, self._folders))
        self._dotfiles = f"{places.home}/."
        self._only_read = [rules for each in self._only if (rules := _about(each, READING_TOOLS))]
        self._kept = (terms.outputs, terms.handover)
        self._private = tuple(f"{each}/" for each in places.private)
        self._memory = self._resolved([terms.memory] if terms.memory else [])
        self._lent = tuple(f"{each}/" for each in (*self._resolved(terms.readable), *self._memory))

    def _compile(self, rules: Iterable[PlacedRule], *, restricts: bool) -> list[PathRule]:
        patterns = (each for each in rules if each.rule.specifier and not each.rule.is_step)
        on_paths = [each for each in patterns if each.rule.tool in READING_TOOLS + EDITING_TOOLS]
        return [PathRule(each, self._terms.places, restricts=restricts) for each in on_paths]

    def _resolved(self, folders: Iterable[Path]) -> list[Path]:
        home = self._terms.places.home
        own = (each for each in folders if not passes_project_link(each, self._folders, home))
        return [real_path(each) for each in own]

    def forbids_reading(self, name: str) -> bool:
        return self._is_private(name) or any(rule.covers(name) for rule in self.unreadable)

    def unreadable_paths(self) -> list[Path]:
        return sorted(set(covered_by(self.unreadable)))

    def unreadable_patterns(self) -> tuple[tuple[Path, str], ...]:
        return tuple(dict.fromkeys(each for rule in self.unreadable for each in rule.patterns()))

    def hazard_to_writes(self) -> str | None:
        """Why a writer's command could lose work under Landlock. Blocks."""
        terms = self._terms
        if terms.guards_paths or terms.read_only or not terms.sandboxed:
            return None
        inside = (path for path in self.unreadable_paths() if any(map(path.is_relative_to, self._folders)))
        if not (denied := next(inside, None)):
            return None
        return (
            f"Landlock hides {terms.places.show(denied)} in a way that keeps a command from reading files "
            "that it makes beside it, which can leave a file empty (installing bubblewrap cures this)"
        )

    def exposure_in_git(self) -> str | None:
        """Words for what git holds, now or in its history, although it must not be read. Blocks."""
        if found := self.denied_in_git():
            return f"{found[0]}, which the rule {found[1]} covers"
        if self.unreadable and self._terms.committed(self.unreadable_paths(), self.unreadable_patterns()):
            return "a committed file that a Read rule covers"
        return None

    def denied_in_git(self) -> tuple[str, PlacedRule] | None:
        """A file that git tracks although it must not be read, with its rule. Blocks."""
        root, names = self._terms.places.root, self._terms.tracked() if self.unreadable else ()
        pairs = ((name, rule) for name in names for rule in self.unreadable)
        return next(((name, rule.placed) for name, rule in pairs if rule.covers(f"{root}/{name}")), None)

    def hides_from_search(self, name: str) -> bool:
        if name.startswith(self._lent):
            return self.forbids_reading(name)
        within_limits = all(any(rule.covers(name) for rule in rules) for rules in self._only_read)
        return not within_limits or self._is_personal(name) or self.forbids_reading(name)

    def _is_personal(self, name: str) -> bool:
        """Dotfiles in the home folder hold credentials, so they lie outside even a project around them."""
        if not self._holds_home or not name.startswith(self._dotfiles):
            return False
        named = (*self._folders, *self._kept)
        return not any(
            str(each).startswith(self._dotfiles) and Path(name).is_relative_to(each) for each in named
        )

    def _is_private(self, name: str) -> bool:
        if f"{name}/".startswith(self._private):
            places = self._terms.places
            copy = [places.root] if places.checkout else []
            on_a_worker = [places.users.root] if places.hidden else []
            own = (*self._kept, *copy, *on_a_worker, self._terms.tmp)
            return not f"{name}/".startswith(tuple(f"{each}/" for each in own))
        return bool(_PROCESS_SECRETS.fullmatch(name))

    def decide(self, tool: str, target: Target, *, writes: bool) -> Decision:
        terms, real = self._terms, target.real
        if denial := self.denial(target, writes=writes):
            return denial
        if real.is_relative_to(terms.tmp):
            return Decision("allow", "every mode allows the agent its own $TMPDIR")
        if any(real.is_relative_to(each) and not protected.has_name(real, each) for each in self._memory):
            return self.question(target, writes=writes) or Decision("allow", "every mode allows its memory")
        if tool in terms.memory_tools:
            return Decision("deny", f"this agent has {tool} only for its memory, in {terms.memory}")
        if writes and terms.read_only:
            return Decision("deny", "this agent is read-only")
        if writes and (trespass := self.trespass(target)):
            return trespass
        if not writes and any(map(real.is_relative_to, self._kept)):
            return Decision("allow", "every mode allows reading the agent's own outputs")
        if not writes and f"{real}/".startswith(self._lent):
            lent = Decision("allow", "every mode allows reading skills and plugins")
            return self.question(target, writes=False) or lent
        return (
            self.limit(target, writes=writes)
            or self.question(target, writes=writes)
            or (self.protection(target) if writes else None)
            or self._by_grant_or_mode(tool, target, writes=writes)
        )

    def denial(self, target: Target, *, writes: bool) -> Decision | None:
        if denying := target.under(self._deny if writes else _about(self._deny, READING_TOOLS)):
            return denied_by(denying)
        if self._is_private(str(target.real)):
            return Decision("deny", "it holds depute's own records or a process's secrets")
        return None

    def trespass(self, target: Target) -> Decision | None:
        """A change outside its own copy, or outside the paths that it owns."""
        places, owned, real = self._terms.places, self._terms.owned, target.real
        if (
            places.checkout
            and real.is_relative_to(places.checkout.root)
            and not real.is_relative_to(places.root)
        ):
            return Decision("deny", "it lies in the user's checkout, and this agent works in a copy")
        if owned is not None and not any(map(real.is_relative_to, owned)):
            return Decision("deny", f"this agent owns only {', '.join(map(places.show, owned))}")
        return None

    def limit(self, target: Target, *, writes: bool) -> Decision | None:
        # A search of a folder is limited by what it may find.
        for rules in () if target.is_folder and not writes else self._only:
            only = _about(rules, _family(writes))
            if only and not any(rule.covers(target.real, is_folder=target.is_folder) for rule in only):
                return beyond_limits(rule.placed for rule in only)
        return None

    def question(self, target: Target, *, writes: bool) -> Decision | None:
        return asked_by(asking) if (asking := target.under(_about(self._ask, _family(writes)))) else None

    def protection(self, target: Target) -> Decision | None:
        terms = self._terms
        if terms.bypasses or not any(protected.covers(path, terms.places) for path in target.names):
            return None
        return Decision("ask", "it changes a protected path", "--permission-mode bypassPermissions")

    def _by_grant_or_mode(self, tool: str, target: Target, *, writes: bool) -> Decision:
        terms, real = self._terms, target.real
        granting = _about(self._allow, (tool, "Edit" if writes else "Read"))
        by_name, by_real = (Target(path, path, target.is_folder).under(granting) for path in target.names)
        if placed := terms.allowing(tool) or (by_name and by_real):
            return allowed_by(placed)
        if terms.bypasses:
            return by_mode(terms.mode)
        if self._is_personal(str(real)) or not any(map(real.is_relative_to, self._folders)):
            return Decision("ask", f"{real} lies outside the project", "--add-dir", routine=True)
        if writes and terms.mode not in ("acceptEdits", "auto"):
            reason = f"{ORDINARY_CHANGE}{terms.mode} does not allow"
            return Decision("ask", reason, "--permission-mode acceptEdits", routine=True)
        return by_mode(terms.mode)


def _family(writes: bool) -> Sequence[str]:
    return EDITING_TOOLS if writes else READING_TOOLS


def _about(rules: Iterable[PathRule], tools: Sequence[str]) -> list[PathRule]:
    return [rule for rule in rules if rule.placed.rule.tool in tools]
