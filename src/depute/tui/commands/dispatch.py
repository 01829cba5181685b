"""Which command a line means, and running it."""

import asyncio
import os
from collections.abc import Awaitable, Callable

from msgspec import Struct

from depute.context.skill import Skill
from depute.core.errors import UsageError, did_you_mean
from depute.core.text import one_line
from depute.runtime.slash import COMMAND
from depute.tui.commands import conversations, relaying
from depute.tui.commands.costs import cost
from depute.tui.commands.desk import Desk
from depute.tui.commands.helping import help_text
from depute.tui.commands.models import model
from depute.tui.commands.reviewing import review


class _Command(Struct, frozen=True):
    run: Callable[[Desk, str], Awaitable[None]]
    arguments: str
    about: str


async def _help(desk: Desk, _: str) -> None:
    commands = {f"/{name} {each.arguments}": each.about for name, each in _COMMANDS.items() if name != "quit"}
    desk.show("/help", help_text(commands, await _skills(desk), desk.columns))


_COMMANDS = {
    "agents": _Command(relaying.agents, "[ARGS]", "Browse, create, edit and delete agents"),
    "tasks": _Command(relaying.tasks, "[ARGS]", "See the agents at work, or `depute tasks ARGS`"),
    "review": _Command(review, "[ARGS]", "Review a change, while you go on"),
    "plugin": _Command(relaying.plugin, "[ARGS]", "List, install and switch plugins"),
    "model": _Command(model, "[NAME]", "Choose this conversation's model"),
    "cost": _Command(cost, "", "Show cost, tokens, context and budget"),
    "compact": _Command(conversations.compact, "[FOCUS]", "Summarise the conversation, to free context"),
    "clear": _Command(conversations.clear, "", "Begin a new conversation"),
    "resume": _Command(conversations.resume, "[ID]", "Go on with an earlier conversation"),
    "help": _Command(_help, "", "List the commands, skills and keys"),
    "exit": _Command(conversations.leave, "", "Leave"),
    "quit": _Command(conversations.leave, "", "Leave"),
}


class Commands:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._under_way: dict[asyncio.Task[object], str] = {}

    def completions(self) -> dict[str, str]:
        """What each command does, by its name without the slash. Skills are not among them."""
        return {name: each.about for name, each in _COMMANDS.items()}

    def knows(self, text: str) -> bool:
        """True for any `/word`, so that a slip reaches no model. False for `/etc/hosts` or `/* ... */`."""
        return bool((match := COMMAND.fullmatch(text)) and match[1][0].isalnum()) or text.strip() == "/"

    async def run(self, text: str) -> None:
        """Raises `DeputeError`."""
        word, arguments = match.groups("") if (match := COMMAND.fullmatch(text)) else ("help", "")
        name, arguments = word.lower(), arguments.strip()
        if not (command := _COMMANDS.get(name)):
            await self._check_is_for_the_model(word)
            await self._desk.say(text)
            return
        if arguments and not command.arguments:
            raise UsageError(f"/{name} takes no arguments.")
        if name == "review" and name in self._under_way.values():
            raise UsageError("A review is under way. Wait for it, or stop it with Esc.")
        task = asyncio.current_task()
        assert task
        self._under_way[task] = name
        try:
            await command.run(self._desk, arguments)
        finally:
            del self._under_way[task]

    def cancel(self) -> bool:
        """Esc: stops the latest command that is under way. A review lets the main agent's turn go first."""
        main = self._desk.session.feed.main
        for task, name in reversed(self._under_way.items()):
            if not (task.cancelling() or (name == "review" and main and main.is_busy)):
                return task.cancel()
        return False

    async def _check_is_for_the_model(self, word: str) -> None:
        """As a skill is, and a path such as /tmp."""
        await self._desk.read_files_again()
        skill = await asyncio.to_thread(self._desk.session.setup.shelf.look_up, word)
        if skill and not skill.for_users:
            raise UsageError(f"Only a model can start the skill {skill.name}.")
        is_path = await asyncio.to_thread(os.path.lexists, f"/{word}")
        if not (skill or is_path):
            known = [*_COMMANDS, *(each.name for each in await _skills(self._desk))]
            hint = did_you_mean(f"/{word[:80]}", (f"/{each}" for each in known))
            raise UsageError(f"/{one_line(word, 80)} is no command or skill.{hint} /help lists them.")


async def _skills(desk: Desk) -> list[Skill]:
    skills = await asyncio.to_thread(lambda: desk.session.setup.shelf.skills)
    return [each for each in skills if each.for_users and each.name.lower() not in _COMMANDS]
