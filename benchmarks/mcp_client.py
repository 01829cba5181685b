"""What MCP servers cost in time and in request size."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from tests.mcp.server import entry, listening
from tests.mcp.support import kit_of, never, serving, use


async def median_ms(work: Callable[[], Awaitable[object]], repeats: int) -> str:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        await work()
        times.append(time.perf_counter() - began)
    return f"{statistics.median(times) * 1000:.1f} ms"


async def main(folder: Path) -> None:
    async with serving(folder, a=entry()) as servers:
        print("First server, with the SDK's import:", await median_ms(lambda: kit_of(servers), 1))
        print("A call over stdio:", await median_ms(lambda: servers.call("mcp__a__look", {"key": "x"}), 300))
    async with serving(folder, a=entry()) as servers:
        print("A later server:", await median_ms(lambda: kit_of(servers), 1))
    with listening("http") as remote:
        async with serving(folder, a=remote) as servers:
            print(
                "A call over HTTP:", await median_ms(lambda: servers.call("mcp__a__look", {"key": "x"}), 300)
            )
    async with serving(folder, a=entry(None, "--many", "200")) as servers:
        kit = await kit_of(servers, named=never)
        print("Each later agent, 200 tools:", await median_ms(lambda: kit_of(servers, named=never), 300))
        print("A search:", await median_ms(lambda: use(kit, "SearchTools", query="shelf 150"), 30))
        tools = [kit.find(f"mcp__a__shelf_{number}") for number in range(200)]
        whole = len(msgspec.json.encode([each.spec for each in tools if each]))
        print(f"In a request: {len(msgspec.json.encode(kit.specs))} bytes, in place of {whole}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
