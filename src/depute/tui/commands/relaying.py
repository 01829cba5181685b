"""`/agents`, `/plugin` and `/tasks`. With arguments, each is the command line's."""

from depute.tui.commands.agents.screen import AgentsScreen
from depute.tui.commands.desk import Desk, words_of
from depute.tui.composer.completion import mention_of

_PLUGIN_STEPS = """\
/plugin marketplace add SOURCE    a folder, a git URL or owner/repo
/plugin list --available          what the marketplaces offer
/plugin install NAME              also uninstall, enable, disable, update
/plugin --help                    all the rest"""


async def agents(desk: Desk, arguments: str) -> None:
    if arguments:
        await _relay(desk, "agents", arguments)
        return
    if name := await desk.ask(AgentsScreen(desk)):
        desk.screen.composer.put(f"{mention_of(name)} ")
    await desk.read_files_again()


async def plugin(desk: Desk, arguments: str) -> None:
    if arguments:
        await _relay(desk, "plugin", arguments)
    else:
        installed = await desk.output_of("plugin", "list")
        desk.show("/plugin", f"{installed.text.removeprefix('depute: ')}\n\n{_PLUGIN_STEPS}")


async def tasks(desk: Desk, arguments: str) -> None:
    if arguments:
        await _relay(desk, "tasks", arguments)
    else:
        desk.screen.show_tree()


async def _relay(desk: Desk, name: str, arguments: str) -> None:
    words = words_of(arguments)
    with desk.hinting(f"/{name} is under way."):
        printed = await desk.output_of(name, *words)
    await desk.read_files_again()
    desk.show(f"/{name} {arguments}", printed.text or ("It failed." if printed.status else "Done."))
