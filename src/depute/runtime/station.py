"""Where an agent stands in its tree, and the policy that follows from that."""

from functools import partial
from pathlib import Path

from msgspec import Struct

from depute.core.model import Model
from depute.core.places import Places
from depute.core.rules import Rules
from depute.permissions.policy import Policy
from depute.permissions.terms import Terms
from depute.providers.registry import Choice
from depute.runtime.access import AgentAccess, Bounds
from depute.runtime.services import Services
from depute.runtime.site import Site
from depute.runtime.standing import Holder, SkillUse
from depute.workspace.git import Git
from depute.workspace.sandbox import Sandbox
from depute.workspace.sandbox.versions import is_committed


class Station(Struct, frozen=True, kw_only=True):
    agent_id: str
    top_id: str
    bounds: Bounds = Bounds()
    parent_model: Choice | Model | None = None
    task: str = ""
    """Decides which agents it is shown, when there are too many to list."""
    ancestors: tuple[Holder, ...] = ()
    skills: SkillUse = SkillUse()
    site: Site = Site()
    """That of its parent, or of its worktree."""


def policy_for(
    access: AgentAccess,
    sandbox: Sandbox | None,
    services: Services,
    station: Station,
    rules: Rules,
    memory: Path | None,
    places: Places,
    site: Site,
) -> Policy:
    """Blocks."""
    users, environ = places.users, services.setup.environ
    terms = Terms(
        mode=access.mode,
        read_only=access.read_only,
        sandboxed=sandbox is not None and sandbox.backend != "none",
        guards_paths=sandbox is not None and sandbox.confines_writers,
        rules=rules,
        only=access.only,
        places=places,
        tmp=services.run.tmp(station.agent_id),
        outputs=services.run.outputs(station.agent_id),
        handover=services.run.shared(station.top_id),
        readable=(*services.setup.shelf.folders, *services.setup.lent),
        memory=memory,
        memory_tools=access.memory_tools,
        own_servers=access.servers.own,
        owned=site.owned(places),
        tracked=lambda: Git(users.root, environ).tracked(["."]) or (),
        committed=partial(is_committed, projects=(users.root, *users.extra_dirs), environ=environ),
    )
    return Policy(terms)
