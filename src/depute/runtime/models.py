"""Which model an agent gets: the call's, its file's, `CLAUDE_CODE_SUBAGENT_MODEL`, or its parent's."""

import logging
import re
from functools import partial

from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.errors import ContextOverflowError, ModelError, UsageError
from depute.core.model import Model
from depute.providers.registry import Choice
from depute.runtime.order import Order
from depute.runtime.services import Services

_log = logging.getLogger("depute")


def choose_model(order: Order, parents: Choice | Model | None, services: Services) -> Choice | Model:
    assert isinstance(order.agent, Agent)
    model, why = _choose(order, parents, services)
    name, warnings = (model.name, model.warnings) if isinstance(model, Choice) else (model.info.name, ())
    _log.debug("model: %s gets %s: %s", order.agent.name, name, " ".join([f"{why}.", *warnings]))
    return model


def _choose(order: Order, parents: Choice | Model | None, services: Services) -> tuple[Choice | Model, str]:
    """A child starts from its parent's model, so an alias never takes its code to another provider."""
    agent, built_in = order.agent, order.scope == "built-in"
    assert isinstance(agent, Agent)
    if order.model is not None and not isinstance(order.model, str):
        return order.model, "it had that before, or the program gave it"
    if fallback := services.setup.options.get("fallback_model"):
        services.providers.main(fallback)  # A wrong name must not wait for an outage to come to light.
    main = parents or services.main_model()
    inherited = "it has its parent's model" if parents else "it has the main model"
    is_the_users = not parents and order.model and order.model == services.setup.options.get("model")
    if (
        not isinstance(main, Choice)
        or is_the_users
        or (order.role == "main" and not (order.model or agent.model))
    ):
        return main, inherited
    choose = partial(
        services.providers.for_agent,
        main,
        may_change_provider=services.setup.trusts(order.scope) or order.model is not None,
        follows_subagent_variable=not order.is_a_searcher,
    )
    try:
        chosen = choose(order.model or agent.model)
    except UsageError as error:
        # A name with a provider in it says where the code may go, so no other model can stand in.
        if order.model or ":" in (agent.model or ":"):
            raise UsageError(f"Agent {agent.name!r}: {error}") from None
        family = re.search("haiku|sonnet|opus|fable", (agent.model or "").lower())
        chosen = choose(family[0] if family else "inherit")
        unknown = f"{agent.name} sets `model: {agent.model}`, which is no model's name. Using {chosen.name}."
        chosen = replace(chosen, warnings=(unknown,))
    variable = services.providers.overruling_variable(
        order.model or agent.model, follows_subagent_variable=not order.is_a_searcher
    )
    reasons = {
        f"{variable} decides": variable,
        f"its caller asks for {order.model!r}": order.model,
        f"its file says `model: {agent.model}`": agent.model,
    }
    why = next((reason for reason, holds in reasons.items() if holds), inherited)
    # The user did not write a built-in agent's alias, so its falling back to the main model is no news.
    warnings = main.warnings + (() if built_in and not order.model else chosen.warnings)
    return replace(chosen, warnings=warnings), why


def fallback_for(failed: object, error: ModelError, services: Services, *, is_child: bool) -> Choice | None:
    """A child never leaves its provider, since its file may have chosen where its code has to stay."""
    name = services.setup.options.get("fallback_model")
    if not name or isinstance(error, ContextOverflowError) or not isinstance(failed, Choice):
        return None
    other = services.providers.fallback(name, failed)
    return None if other.name == failed.name or (is_child and other.provider != failed.provider) else other
