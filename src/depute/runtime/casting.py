"""What a workflow asks about an agent before it starts one."""

from depute.core.agent import Agent
from depute.core.text import BYTES_PER_TOKEN, byte_size
from depute.definitions.names import bundled_name
from depute.runtime.blueprint import draw_up
from depute.runtime.order import Order
from depute.runtime.services import Services
from depute.runtime.setup import Setup
from depute.runtime.station import Station
from depute.runtime.tree import new_agent_id
from depute.runtime.usher import task_room
from depute.runtime.variables import lowered_window

# For a report's schema, and for what hooks and servers add to the prompt.
_SPARE_BYTES = 3000


def full_name(name: str, setup: Setup) -> str:
    found = setup.roster.find_for_caller(name)
    is_shadowed = found.scope == "built-in" and setup.roster.namesake_of(found.name) != found
    return bundled_name(found.name) if is_shadowed else found.name


def for_role(name: str, services: Services) -> str:
    setup = services.setup
    if namesake := setup.roster.namesake_of(name):
        if setup.trusts(namesake.scope):
            return full_name(name, setup)
        services.notify(f"This folder is not trusted, so depute's own {name} runs. See `depute trust`.")
    return full_name(bundled_name(name), setup)


async def room_of(agent: Agent | str, services: Services) -> int:
    agent_id = new_agent_id()
    order = Order(agent=agent, read_only=True)
    blueprint = await draw_up(order, Station(agent_id=agent_id, top_id=agent_id), services)
    window = (await services.open_model(blueprint.model, agent_id)).info.window
    window = lowered_window(services.setup.environ, window, blueprint.agent.auto_compact_window)
    return task_room(window * BYTES_PER_TOKEN - byte_size(repr(blueprint.preamble)) - _SPARE_BYTES)
