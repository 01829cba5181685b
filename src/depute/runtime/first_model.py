"""The choice of a model, when nothing has made one yet."""

import asyncio
import os

from msgspec import Struct

from depute.core.errors import UsageError
from depute.providers import known
from depute.providers.endpoint import locate
from depute.providers.local import check_installed, missing_packages
from depute.providers.registry import Choice
from depute.runtime.options import Options
from depute.runtime.services import providers_for
from depute.runtime.setup import Setup, load_setup

_NEEDS_EXTRA = 'needs `pip install ".[local]"` in a clone of depute'


class Offer(Struct, frozen=True):
    name: str
    about: str


def setup_without_model(options: Options) -> Setup | None:
    """None if a model is chosen. Blocks."""
    if options.get("model") or options.get("resume") or os.environ.get("DEPUTE_MODEL"):
        return None
    setup = load_setup(options)
    return None if setup.settings.model else setup


async def find_offers(setup: Setup) -> list[Offer]:
    providers = providers_for(setup)
    try:
        choices = await providers.offers()
    finally:
        await providers.aclose()
    return await asyncio.to_thread(lambda: [Offer(each.name, _about(each, setup)) for each in choices])


def key_variables() -> list[str]:
    """Of the providers that need nothing but a key."""
    keyed = (each for each in known.NAMED if each.default_model and each.key_variables and not each.cloud)
    return [f"{each.name.upper()}_API_KEY" for each in keyed]


def checked_model(name: str, setup: Setup) -> str:
    """Its full name. Sends nothing. Raises `UsageError` if it is unknown, or lacks a key or a package."""
    if not name.strip():
        raise UsageError("Type a model's name.")
    chosen = providers_for(setup).main(name)
    provider = known.configured(setup.settings)[chosen.provider]
    if chosen.provider == known.LOCAL:
        check_installed()
    elif not provider.cloud:
        locate(provider, setup.environ)
    return chosen.name


def _about(choice: Choice, setup: Setup) -> str:
    if choice.provider == known.LOCAL:
        about = "small and weak, on this machine; downloads 6.2 GB once"
        return f"{about}; {_NEEDS_EXTRA}" if missing_packages() else about
    if choice.provider == "ollama":
        return "in your Ollama"
    variable = known.configured(setup.settings)[choice.provider].key_variable(setup.environ)
    return f"with the key in {variable}" if variable else f"with your sign-in to {choice.provider}"
