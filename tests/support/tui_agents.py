"""Reaching one agent in the interactive interface."""

import asyncio
import threading

from depute.tui.agents import AgentTree

HOSTILE = "[bold red]x[/] \x1b]0;owned\x07\x1b[2J\u202e"
SPELT_OUT = "[bold red]x[/] \\x1b]0;"


class Gate:
    """A turn of a script that waits until the test opens it."""

    def __init__(self, reply):
        self._reply, self._opened = reply, threading.Event()
        self.open = self._opened.set

    async def __call__(self, _):
        while not self._opened.is_set():
            await asyncio.sleep(0.005)
        return self._reply


def tree_of(user):
    return user.app.workbench.query_one(AgentTree)


async def stands(user, name, status):
    await user.until(lambda: (agent := user.agent(name)) and agent.status == status)


async def point_at(user, name):
    await user.until(lambda: user.agent(name))
    await user.press("ctrl+t", "home")
    await user.press(*["down"] * [each.name for each in user.session.feed.board].index(name))
    assert tree_of(user).cursor.agent.name == name


def is_inert(screen):
    return not {"\x1b", "\x07", "\u202e"} & set(screen)
