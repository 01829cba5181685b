"""`/model`."""

from collections.abc import Iterator

from depute.providers.claude import LATEST
from depute.providers.known import configured
from depute.runtime.setup import Setup
from depute.tui.commands.desk import Desk
from depute.tui.dialogs import Ask, Choose

_FORMS = "An alias, a Claude id, local, or PROVIDER:MODEL."


async def model(desk: Desk, name: str) -> None:
    if name := name or await _pick(desk):
        with desk.hinting("Trying the model."):
            await desk.session.change(model=name)
        desk.remark(f"This conversation goes on with {desk.session.outlook.model}.")


async def _pick(desk: Desk) -> str:
    session, current = desk.session, desk.session.outlook.model
    offers = await session.offers()
    names = dict.fromkeys([*offers, *_aliases([current, *offers], session.setup)])
    choices: list[tuple[str, str | bool]] = [(f"{current} (in use)", False)]
    choices += [*((each, each) for each in names if each != current), ("Another\u2026", True)]
    chosen = await desk.ask(Choose("The model for this conversation", choices))
    if chosen is True:
        chosen = await desk.ask(Ask("The model for this conversation", str.strip, _FORMS))
    return chosen or ""


def _aliases(models: list[str], setup: Setup) -> Iterator[str]:
    """With the provider's name, since a bare alias may mean another's model."""
    providers = configured(setup.settings)
    for each in models:
        name = "anthropic" if each.startswith("claude-") else each.partition(":")[0]
        if provider := providers.get(name):
            families = LATEST if provider.serves_claude else ()
            yield from (f"{name}:{alias}" for alias in (*families, *provider.aliases))
