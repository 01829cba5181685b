"""Asking which model to use, the first time."""

import asyncio
from functools import partial

from rich.text import Text
from textual.app import App

from depute.core.errors import UsageError
from depute.core.text import one_line
from depute.runtime.first_model import Offer, checked_model, find_offers, key_variables, setup_without_model
from depute.runtime.options import Options
from depute.runtime.setup import Setup
from depute.settings.config import save_model, user_file
from depute.tui.dialogs import Ask, Choose
from depute.tui.start.paths import from_home

_FORMS = (
    "An alias (haiku, sonnet, opus), a Claude id, or PROVIDER:MODEL, such as ollama:qwen3:8b. "
    "Never type a key here."
)


async def settle_model(app: App[None], options: Options) -> Options | None:
    if not (setup := await asyncio.to_thread(setup_without_model, options)):
        return options
    if not (model := await _ask(app, setup)):
        return None
    try:
        await asyncio.to_thread(save_model, setup.places, model)
    except UsageError as error:
        choices = [("Use it for this run", True), ("Leave", False)]
        if not await app.push_screen_wait(Choose("Your choice cannot be saved", choices, str(error))):
            return None
        return options | {"model": model}
    return options


async def _ask(app: App[None], setup: Setup) -> str | None:
    offers = await find_offers(setup)
    width = min(36, max(len(each.name) for each in offers))
    choices: list[tuple[str | Text, str | None]] = [(_label(each, width), each.name) for each in offers]
    choices += [("Another model\u2026", ""), ("Leave, to set a key", None)]
    check, problem = partial(checked_model, setup=setup), ""
    while True:
        question = Choose("Which model should depute use?", choices, problem + _about(setup))
        if (name := await app.push_screen_wait(question)) is None:
            return None
        try:
            if model := check(name) if name else await app.push_screen_wait(Ask("Model", check, _FORMS)):
                return model
        except UsageError as error:
            problem = f"{error}\n\n"


def _label(offer: Offer, width: int) -> Text:
    return Text.assemble(one_line(offer.name, 200).ljust(width), "  ", (one_line(offer.about, 200), "dim"))


def _about(setup: Setup) -> str:
    *others, last = key_variables()
    return (
        "Your prompts, and the files that agents read, go to this model. The choice is saved in "
        f"{from_home(user_file(setup.places), setup.places)}; --model or /model overrides it.\n\n"
        f"To bring a key, set {', '.join(others)} or {last}, and start again. depute never stores a key. "
        "Claude subscriptions do not work. A running Ollama is found by itself."
    )
