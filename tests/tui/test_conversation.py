from tests.support.trees import hand
from tests.support.tui import at_the_terminal


async def test_smoke(project):
    async with at_the_terminal(
        {"main": [hand("look", "Explore"), "Started.", "Done."], "look": ["Found."]}
    ) as user:
        await user.say("main go")
        await user.rests()
        print(user.screen)
        assert user.agent("Explore").errand.background
