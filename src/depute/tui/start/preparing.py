"""What must be settled before a conversation."""

import asyncio

from textual.app import App

from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.tui.start.model import settle_model
from depute.tui.start.picker import pick_run
from depute.tui.start.trust import settle_trust


async def prepare(app: App[None], options: Options, *, picks_a_run: bool) -> Options | None:
    """None if the user leaves. Runs in a worker.

    The run decides which folder is in question, and a trusted folder may choose the model.
    """
    if picks_a_run:
        if not (run := await pick_run(app, await asyncio.to_thread(find_places, options.get("cwd")))):
            return None
        options = options | {"resume": run}
    settled = await settle_trust(app, options)
    return None if settled is None else await settle_model(app, settled)
