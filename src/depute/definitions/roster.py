"""Every agent that a folder can see, and which of them each name means."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.explaining import Explainer
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.plugin import Plugin
from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.definition import Definition
from depute.definitions.loading import load_flag
from depute.definitions.names import Names, likeness
from depute.definitions.other_tools import OtherTools
from depute.definitions.plugin_agents import PluginAgents
from depute.definitions.search import Index
from depute.definitions.sources import find_spots
from depute.definitions.tree import Tree

_CATALOG = Path(__file__).parent.parent / "catalog" / "agents"


class Roster:
    def __init__(self, levels: list[list[Definition]]) -> None:
        """`levels` run from the highest precedence to the lowest."""
        self._names = Names()
        self._why = Explainer("agent")
        ordered = [each for level in levels for each in sorted(level, key=_rank_in_level)]
        self.definitions = [self._names.admit(each) for each in _without_second_readings(ordered)]
        usable = [each for each in self.definitions if each.state == "active"]
        self.active = [each.agent for each in usable if each.agent and not each.is_manual]
        """The agents that a model may start, from the highest precedence to the lowest."""
        self.index = Index([each.agent for each in usable if each.agent])
        for each in self.definitions if self._why.is_heard else ():
            self._explain_absence(each)

    def find(self, name: str) -> Definition:
        """The usable definition of `name`, forgiving case, separators and a plugin's missing prefix.

        Raises `UsageError`.
        """
        found = self._names.holder_of(name)
        if self._why.is_heard:
            self._explain_choice(name, found)
        if found.agent is None:
            reasons = [each for each in found.problems if each.severity == "error" or each.rule == "not-run"]
            raise UsageError(
                "\n".join([f"Agent {found.name!r} cannot be used.", *map(found.describe, reasons)])
            )
        return found

    def find_for_caller(self, name: str) -> Definition:
        """A program can reach as `depute:name` a bundled agent that a file hides from models."""
        if bundled := self._names.hidden_bundled(name):
            self._why.say(f"{name} is {bundled.source}, whatever shadows it")
        return bundled or self.find(name)

    def namesake_of(self, bundled: str) -> Definition | None:
        return self._names.namesake_of(bundled)

    def hidden_by(self, definition: Definition) -> list[Definition]:
        return self._names.hidden.get((definition.name, definition.source), [])

    def _explain_absence(self, definition: Definition) -> None:
        if definition.shadowed_by:
            self._why.say(f"{definition.source} is shadowed by {definition.shadowed_by}")
        elif definition.agent is None and definition.problems:
            worst = min(definition.problems, key=lambda each: each.severity != "error")
            self._why.say(f"rejected {definition.describe(worst)}")

    def _explain_choice(self, name: str, found: Definition) -> None:
        if name != found.name:
            self._why.say(
                f"{name!r} is no agent's exact name, and means {found.name}: {likeness(name, found)}"
            )
        hidden = ", ".join(f"{each.source} ({each.scope})" for each in self.hidden_by(found))
        self._why.say(f"{found.name} is {found.source} ({found.scope}), and shadows {hidden or 'nothing'}")


def _rank_in_level(definition: Definition) -> tuple[bool, bool]:
    """Other tools' agents share one level, in which a rejected file gives way only within its scope."""
    return definition.scope != "project", definition.agent is None


def _without_second_readings(definitions: list[Definition]) -> Iterator[Definition]:
    """People link one folder of agents into the places of several tools."""
    shared = {each.name for each in definitions if each.format != "claude"}
    seen: set[tuple[str, Path]] = set()
    for each in definitions:
        if each.path and each.name in shared:
            key = each.name, real_path(each.path)
            if key in seen and each.format != "claude":
                continue
            seen.add(key)
        yield each


class Library:
    """The agent folders, kept in view as their files change. Threads may share one."""

    def __init__(
        self,
        places: Places,
        flag: str | Sequence[Agent | Definition] | None = None,
        sources: Collection[str] = ("user", "project"),
        plugins: Sequence[Plugin] = (),
        *,
        trusted: bool = True,
        limits: Limits = DEFAULT_LIMITS,
        leaving_out: Path | None = None,
        switched_off: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """Reads no agent yet. `sources` chooses only among the user's and the project's.

        Unless the project is `trusted`, its links are not followed out of it. `leaving_out` is one of
        its folders of agents, which the caller has read already. A bundled agent that is `switched_off`
        stays for the user and the workflows, but no model may start it.
        """
        self._cwd = places.cwd
        self._flag = flag
        self._limits = limits
        self._above_flag = Tree(places.managed / ".claude" / "agents", "managed", limits=limits)
        self._other_tools = OtherTools(find_spots(places, sources, trusted=trusted), limits)
        in_project = _project_trees(places, limits, trusted=trusted) if "project" in sources else ()
        self._below_flag: list[Tree | PluginAgents | OtherTools] = [
            *(each for each in in_project if each.folder != leaving_out),
            *([Tree(places.claude / "agents", "user", limits=limits)] if "user" in sources else ()),
            *(PluginAgents(each, limits) for each in plugins),
            self._other_tools,
        ]
        self._bundled = Tree(_CATALOG, "built-in")
        self._switched_off = switched_off
        self._lock = threading.Lock()
        self._from_flag: list[Definition] | None = None
        self._levels: list[list[Definition]] = []
        self._roster = Roster([])
        self._walked_at = 0

    def scan(self) -> Roster:
        """The agents as they are now: the same object as last time, if none has changed. Blocks."""
        asked_at = time.monotonic_ns()
        with self._lock:
            # Callers that queued here share one walk, provided that it began after they asked.
            if self._walked_at <= asked_at:
                began_at = time.monotonic_ns()
                levels = self._load_levels()
                if levels != self._levels:
                    self._roster = Roster(levels)
                self._levels, self._walked_at = levels, began_at
            return self._roster

    def _load_levels(self) -> list[list[Definition]]:
        if self._from_flag is None:  # Only once, since it may be a pipe.
            self._from_flag = self._given(self._flag or ())
        bundled = [
            replace(each, is_manual=True) if self._switched_off(each.name) else each
            for each in self._bundled.load()
        ]
        below_flag = (each.load() for each in self._below_flag)
        return [self._above_flag.load(), self._from_flag, *below_flag, bundled]

    def _given(self, flag: str | Sequence[Agent | Definition]) -> list[Definition]:
        if isinstance(flag, str):
            return load_flag(flag, self._cwd, self._other_tools.sources(), self._limits)
        return [
            Definition(name=each.name, agent=each, scope="flag", path=None)
            if isinstance(each, Agent)
            else each
            for each in flag
        ]


def _project_trees(places: Places, limits: Limits, *, trusted: bool) -> Iterator[Tree]:
    for root in dict.fromkeys((*places.project_dirs, *places.extra_dirs)):
        # Working in the home folder must not turn the user's own agents into an untrusted project's.
        if real_path(root / ".claude") != places.claude:
            within = None if trusted else places.project_of(root)
            yield Tree(root / ".claude" / "agents", "project", within, limits=limits)
