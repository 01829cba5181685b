"""What one agent may do. In order: deny rules, the agent's own limits, ask rules, allow rules, the mode."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from depute.core.tools import (
    Access,
    Applies,
    Delegates,
    Fetches,
    Loads,
    Reads,
    Runs,
    Searches,
    UsesServer,
    Writes,
)
from depute.permissions import by_name, hosts, protected
from depute.permissions.by_command import CommandCase
from depute.permissions.by_name import on_agent
from depute.permissions.by_path import FileRules, Target
from depute.permissions.by_step import Steps
from depute.permissions.commands import script_only_observes
from depute.permissions.covered import covered_by
from depute.permissions.decision import Decision, strictest
from depute.permissions.shell_syntax import parse
from depute.permissions.terms import Terms


class Policy:
    def __init__(self, terms: Terms) -> None:
        """Blocks, to follow the links in rules."""
        self.terms = terms
        self._files = FileRules(terms)
        self._steps = Steps(terms, self._files)
        self.unreadable = self._files.unreadable

    def decide(self, tool: str, arguments: dict[str, Any], access: Access) -> Decision:
        """Blocks, for a call on a path and for a command."""
        network = isinstance(access, Runs) and access.network
        # A command can ask for the network under several names.
        given = arguments | {"network": True} if network else arguments
        restriction = by_name.on_call(self.terms.rules, tool, given)
        stepwise = self._steps.decide(tool, arguments, access)
        decision = strictest([restriction, stepwise, self._on_access(tool, arguments, access)])
        assert decision
        if decision.verdict != "ask" or not network:
            return decision
        # Whatever else prompted the question, a yes grants this too.
        gains = "it asks for the network and your credentials"
        gains += ", outside the sandbox" if self.terms.bypasses and not self.terms.read_only else ""
        return replace(decision, reason=", and ".join(filter(None, [decision.reason, gains])))

    def _on_access(self, tool: str, arguments: dict[str, Any], access: Access) -> Decision:
        terms = self.terms
        match access:
            case Runs():
                return CommandCase(access, terms, self._files).decide()
            case Reads(path) | Writes(path):
                target = Target.at(terms.places.from_cwd(path), terms.places.real)
                return self._files.decide(tool, target, writes=isinstance(access, Writes))
            case Applies(paths):
                return self._on_applying(paths)
            case Delegates(str(name)):
                return on_agent(terms.rules, terms.only, name)
            case Loads():
                return by_name.on_skill(terms, access, arguments)
            case Fetches(url):
                return by_name.on_fetch(terms, tool, url)
            case Searches():
                return by_name.on_search(terms, tool, arguments)
            case UsesServer(only_reads):
                return by_name.on_server(terms, tool, arguments, only_reads=only_reads)
        return Decision("allow", f"every mode allows {tool}")

    def _on_applying(self, paths: Sequence[str]) -> Decision:
        """As if the agent made each change itself."""
        targets = {path: Target.at(self.terms.places.from_cwd(path)) for path in paths}
        decisions = {path: self._files.decide("Edit", each, writes=True) for path, each in targets.items()}
        decision = strictest([by_name.on_call(self.terms.rules, "Edit", {}), *decisions.values()])
        path = next((path for path, each in decisions.items() if each is decision), None)
        if not decision or not path or decision.verdict == "allow" or decision.routine:
            return decision or Decision("allow", "it changes nothing")
        return replace(decision, reason=f"for {path}, {decision.reason}")

    def on_agent(self, name: str) -> Decision:
        return self.decide("Agent", {"subagent_type": name}, Delegates(name))

    def names_host(self, url: str) -> bool:
        """Whether an allow rule names the address's very host, which may then be a private one."""
        site = hosts.site_of(url)
        written = (each.rule.specifier for each in self.terms.rules.allow if each.rule.tool == "WebFetch")
        return site is not None and any(hosts.grants(each or "", site, wildcards=False) for each in written)

    def may_change(self, access: Access) -> bool:
        if isinstance(access, Runs):
            return not script_only_observes(parse(access.command))
        return isinstance(access, Writes | Applies) or (
            isinstance(access, UsesServer) and not access.only_reads
        )

    def changed_by(self, command: str) -> list[Path]:
        """The paths that a command plainly changes. Blocks."""
        return CommandCase(Runs(command), self.terms, self._files).changed_paths()

    def forbids_reading(self, path: Path | str) -> bool:
        """Whether a file must stay out of prompts."""
        return self._files.forbids_reading(str(path))

    def forbids_preloading(self, access: Loads) -> bool:
        return by_name.denies_skill(self.terms, access)

    def hides_from_search(self, path: str) -> bool:
        return self._files.hides_from_search(path) or self._steps.hides_from_search(path)

    def unreadable_paths(self) -> list[Path]:
        """What the sandbox must hide, since a command's reads never come to the gate. Blocks."""
        return self._files.unreadable_paths()

    def unreadable_patterns(self) -> tuple[tuple[Path, str], ...]:
        """The same as paths with patterns below them, which also fit files that only git still holds."""
        return self._files.unreadable_patterns()

    def unwritable_paths(self) -> list[Path]:
        """What the sandbox must keep a writer's commands from changing, or from making. Blocks."""
        paths = set(covered_by(self._files.unwritable))
        return sorted(paths.union(() if self.terms.bypasses else protected.for_commands(self.terms.places)))

    def hazard_to_writes(self) -> str | None:
        """Why every command that may write needs approval, if it does. Blocks."""
        return self._files.hazard_to_writes()

    def exposed_in_git(self) -> str | None:
        """A denied file that git tracks, where the sandbox cannot keep it from a script. Blocks."""
        is_sealed = self.terms.sandboxed and self.terms.read_only
        return None if is_sealed or not (found := self._files.denied_in_git()) else found[0]
