"""Driving the interactive interface, as a user would, with Textual's pilot."""

import asyncio
from contextlib import asynccontextmanager

from depute.cli.inner import InnerCommandLine
from depute.cli.interactive import Launch
from depute.testing import ScriptedModel
from depute.tui.app import DeputeApp
from depute.tui.backstage import backstage
from tests.support.trees import Cast


class User:
    def __init__(self, pilot, model):
        self.pilot, self.app, self.model = pilot, pilot.app, model

    @property
    def session(self):
        return self.app.workbench.session

    @property
    def screen(self):
        """The text of each line on the screen."""
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    def agent(self, name):
        return next((each for each in self.session.feed.board if each.name == name), None)

    async def until(self, is_so):
        try:
            async with asyncio.timeout(30):
                while not is_so():
                    await asyncio.sleep(0.01)
        except TimeoutError:
            raise AssertionError(f"It never came about. The screen shows:\n{self.screen}") from None

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """Sends the keys without the pilot's pause after each."""
        from textual.events import Key

        for character in text:
            self.app.post_message(Key("space" if character == " " else character, character))
        await self.pilot.pause()

    async def say(self, text):
        await self.type(text)
        await self.press("enter")

    async def rests(self, status="completed"):
        """Until the main agent has ended so."""
        await self.until(lambda: (main := self.session.feed.main) and main.status == status)


@asynccontextmanager
async def at_the_terminal(script, *, size=(80, 24), prompt="", picks_a_run=False, waits=True, **options):
    """`script` is a model, the parts of a `Cast`, or None. Its functions run on the agents' thread."""
    model = Cast(script) if isinstance(script, dict) else script
    assert model is None or isinstance(model, ScriptedModel | str)
    options = {"model": model, "default_mode": "auto", "trust": True} | options
    launch = Launch(
        options=options, command_line=InnerCommandLine(options), prompt=prompt, picks_a_run=picks_a_run
    )
    async with backstage() as bridge:
        app = DeputeApp(launch, bridge)
        try:
            async with app.run_test(size=size, tooltips=True, notifications=True) as pilot:
                user = User(pilot, model)
                if waits:
                    await user.until(
                        lambda: app.failure or (app.workbench and app.workbench.composer.has_focus)
                    )
                yield user
        finally:
            await app.close()
