"""The MCP servers of one run. The SDK is imported only when the first of them starts."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from depute.core.errors import ToolError
from depute.core.tools import Output
from depute.mcp.connection import Connection
from depute.mcp.entry import ServerConfig
from depute.mcp.kit import Kit
from depute.mcp.link import load_sdk
from depute.mcp.terms import Terms


class Servers:
    def __init__(
        self,
        configs: Mapping[str, ServerConfig],
        *,
        cwd: Path,
        project: Path,
        trusted: bool,
        environ: Mapping[str, str],
        key_variables: Callable[[], frozenset[str]],
        notify: Callable[[str], None],
    ) -> None:
        """Processes start in `cwd`, and are told that `project` is their root."""
        self._terms = Terms(
            cwd=cwd,
            project=project,
            trusted=trusted,
            environ=environ,
            key_variables=key_variables,
            notify=notify,
        )
        self._shared = [Connection(configs[name], self._terms) for name in sorted(configs)]
        self._inline: dict[ServerConfig, Connection] = {}
        self._users: Counter[ServerConfig] = Counter()
        self._closing: set[asyncio.Task[None]] = set()

    async def kit(
        self,
        *,
        may_use: Callable[[str], bool],
        wants: Callable[[str], bool],
        named: Callable[[str], bool],
        inline: Sequence[ServerConfig] = (),
        may_read: Callable[[str], bool] | None = None,
    ) -> Kit:
        """`may_use` is asked about a tool's name, and the others about a server's prefix, `mcp__server`.

        `may_read` says whose resources the agent may read. By default those are the servers that it `wants`.
        """
        own = [self._hold(config) for config in inline]
        held = list(inline)

        async def release() -> None:
            self._users.subtract(held)
            unused = [self._inline.pop(config) for config in set(held) if not self._users[config]]
            held.clear()
            await self._close(unused)

        # An agent's own server takes the place of a shared one with its name.
        within_reach = own + [each for each in self._shared if not any(map(each.config.overlaps, inline))]
        wanted = [each for each in within_reach if wants(each.config.prefix)]
        awaited = [each for each in wanted if each in own or named(each.config.prefix)]
        readable = [each for each in within_reach if (may_read or wants)(each.config.prefix)]
        kit = Kit(wanted, readable, may_use, release, self._terms.notify)
        try:
            await _start(wanted, awaited)
            await kit.arrange(awaited)
        except BaseException:
            await kit.aclose()
            raise
        return kit

    async def call(self, tool_name: str, arguments: dict[str, Any]) -> Output:
        """Passes no gate. Raises `ToolError`."""
        for each in self._shared:
            if tool_name.startswith(f"{each.config.prefix}__"):
                return await each.call(tool_name, arguments)
        raise ToolError(f"No MCP server has the tool {tool_name!r}.")

    def statuses(self) -> dict[str, str]:
        """`connected`, `failed`, or `pending`, as is one that nothing has needed yet."""
        return {each.config.name: each.status for each in self._shared}

    async def aclose(self) -> None:
        await self._close([*self._shared, *self._inline.values()])
        if self._closing:
            await asyncio.wait(self._closing)

    def _hold(self, config: ServerConfig) -> Connection:
        self._users[config] += 1
        if config not in self._inline:
            self._inline[config] = Connection(config, self._terms)
        return self._inline[config]

    async def _close(self, connections: list[Connection]) -> None:
        """It goes on even if the caller is cancelled."""
        tasks = [asyncio.create_task(each.aclose()) for each in connections]
        for task in tasks:
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
        if tasks:
            await asyncio.wait(tasks)


async def _start(wanted: list[Connection], awaited: list[Connection]) -> None:
    for each in wanted:
        each.warm()
    if starting := [each for each in wanted if each.is_starting]:
        await load_sdk()  # The time that it takes is not the servers'.
        await asyncio.gather(*(each.settle(patiently=each in awaited) for each in starting))
