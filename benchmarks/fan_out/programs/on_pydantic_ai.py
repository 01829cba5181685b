"""The fan-out on pydantic-ai."""

import asyncio
import sys
from collections.abc import AsyncIterable

from file_tools import Glob, Grep, Read
from pydantic_ai import Agent
from pydantic_ai.usage import UsageLimits

MODEL = "anthropic:claude-sonnet-5-5"
worker = Agent(MODEL, instructions="Do the task.", tools=[Read, Grep, Glob])
main = Agent(MODEL, instructions="Hand the work out.")


async def drain(_: object, events: AsyncIterable[object]) -> None:
    async for _ in events:
        pass


async def run(agent: Agent, task: str) -> str:
    unlimited = UsageLimits(request_limit=None)
    return (await agent.run(task, event_stream_handler=drain, usage_limits=unlimited)).output


@main.tool_plain
async def delegate(input: str) -> str:
    """Give a task to a worker."""
    return await run(worker, input)


print(asyncio.run(run(main, sys.argv[1])))
