"""The rules and hooks that bind an agent: the run's, its own and its ancestors', with their skills'."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.context.skill import Skill
from depute.core.agent import Agent
from depute.core.places import Places
from depute.core.rules import Rules
from depute.hooks.reading import HookReader
from depute.journal.summary import Summary
from depute.runtime.order import Order
from depute.runtime.setup import Setup
from depute.runtime.staging import moved_rules
from depute.runtime.vetting import Vetted


class SkillUse(Struct, frozen=True):
    loaded: tuple[str, ...] = ()
    granting: tuple[str, ...] = ()

    @classmethod
    def of(cls, summary: Summary) -> "SkillUse":
        errand = [summary.errand.skill] if summary.errand and summary.errand.skill else []
        return cls((*errand, *summary.skills), (*errand, *summary.skills[summary.skills_done_with :]))


class Holder(Struct, frozen=True):
    order: Order
    skills: SkillUse


class Standing(Struct, frozen=True):
    rules: Rules = Rules()
    vetted: Vetted = Vetted()

    def __add__(self, other: "Standing") -> "Standing":
        return Standing(self.rules + other.rules, self.vetted + other.vetted)

    def owned_by(self, order: Order) -> "Standing":
        assert isinstance(order.agent, Agent)
        hooks = (
            self.vetted.hooks if order.role == "main" else self.vetted.hooks.in_a_subagent(order.agent.name)
        )
        return replace(self, vetted=replace(self.vetted, hooks=hooks))


def standing_of(own: Holder, ancestors: Sequence[Holder], setup: Setup) -> Standing:
    """Blocks. Raises `UsageError` for a loaded skill that can no longer be read."""
    above = sum(
        (part for each in ancestors for part in _held(each, setup)), Standing(setup.rules, setup.hooks)
    )
    if ancestors:  # What they were warned of is not said again.
        above = replace(above, vetted=replace(above.vetted, notices=()))
    return above + sum(_held(own, setup), Standing()).owned_by(own.order)


def _held(holder: Holder, setup: Setup) -> Iterator[Standing]:
    agent, scope = holder.order.agent, holder.order.scope
    assert isinstance(agent, Agent)
    if agent.hooks:
        source = f"the agent {agent.name}"
        folder = _nearest_with_agents(setup.project) if scope == "project" else None
        reading = HookReader(lambda *_: source, setup.project.root, folder=folder).read(dict(agent.hooks))
        yield Standing(vetted=setup.vetter.vet(reading, source, scope, trusted=setup.trusts(scope)))
    for name in dict.fromkeys(holder.skills.loaded):
        if skill := setup.shelf.look_up(name):
            yield standing_from(skill, setup, grants=name in holder.skills.granting)
        else:
            gone = f"The skill {name}, which {agent.name} had loaded, is gone, and its restrictions with it."
            yield Standing(vetted=Vetted(notices=(gone,)))


def _nearest_with_agents(places: Places) -> Path:
    return next((each for each in places.project_dirs if (each / ".claude/agents").is_dir()), places.root)


def standing_from(skill: Skill, setup: Setup, *, grants: bool = True) -> Standing:
    origin, source = skill.origin, f"the skill {skill.name}"
    scope = "project" if origin.is_the_projects else "user"
    vetted = setup.vetter.vet(skill.hooks, source, scope, trusted=origin.trusted)
    if skill.rules.allow and not origin.trusted:
        vetted += Vetted(
            notices=(f"This folder is not trusted, so depute left out allowed-tools of {source}.",)
        )
    may_grant = grants and origin.trusted and not setup.claude.only_managed_rules_allow
    rules = replace(skill.rules, allow=setup.granted(skill.rules.allow) if may_grant else ())
    return Standing(moved_rules(rules, setup.source, setup.places.root) if setup.source else rules, vetted)
