"""What an agent's journal records of it each time that it starts."""

from msgspec.structs import replace

from depute.core.events import Event, Forked, Inventory, Preamble, Prompted, Received, Resumed, Started
from depute.core.text import well_formed
from depute.delegation.node import Node
from depute.providers.registry import Choice
from depute.runtime.blueprint import Blueprint
from depute.runtime.forks import DIRECTIVE
from depute.runtime.order import Order
from depute.runtime.services import Services
from depute.runtime.setup import Setup


def budget_of(setup: Setup) -> tuple[float | None, int | None]:
    limits = setup.settings.limits
    return limits.max_budget_usd, limits.max_tokens


def announce(
    node: Node, order: Order, blueprint: Blueprint, services: Services, round_number: int
) -> Started:
    """`order` is the blueprint's, unless the agent has fallen back on another model since."""
    access, preamble, model = blueprint.access, blueprint.preamble, order.model
    return Started(
        run_id=services.run.id,
        agent="fork" if order.role == "fork" else blueprint.agent.name,
        model=model.name if isinstance(model, Choice) else blueprint.model_name,
        cwd=well_formed(str(services.setup.places.cwd)),
        system=preamble.system,
        tools=preamble.tools,
        permission_mode=access.mode,
        read_only=access.read_only,
        sandbox=blueprint.sandbox.backend if blueprint.sandbox else None,
        commission=order.commission(blueprint.shape.schema if blueprint.shape else None),
        errand=node.summary.errand,
        depth=len(access.imposed.lineage) - 1,
        round=round_number,
        budget=budget_of(services.setup),
        gist=preamble.gist,
        agents=blueprint.offer.names if blueprint.offer else (),
        inventory=Inventory() if node.parent else services.inventory(blueprint.knowledge.skills),
    )


def beginning(
    started: Started, inheritance: tuple[Preamble, Forked] | None, *, is_child: bool
) -> list[Event]:
    """For a new agent, which may be a copy of another."""
    if not inheritance:
        return [started]
    preamble, forked = inheritance
    copied = replace(started, system=preamble.system, tools=preamble.tools, gist=preamble.gist)
    return [copied, forked, Prompted(DIRECTIVE)] if is_child else [copied, forked]


def going_on(started: Started, agent_id: str, blueprint: Blueprint, setup: Setup) -> list[Event]:
    """For one that has a journal, perhaps from another worker."""
    news = setup.host and setup.host.news_for(agent_id, blueprint.policy.terms.places.working_folder)
    return [Resumed(started), Received(well_formed(news), from_caller=False)] if news else [Resumed(started)]
