"""The fan-out on the OpenAI Agents SDK."""

import asyncio
import sys

from agents import Agent, Runner, function_tool, set_tracing_disabled
from file_tools import Glob, Grep, Read

set_tracing_disabled(True)
worker = Agent("worker", instructions="Do the task.", tools=[*map(function_tool, (Read, Grep, Glob))])
delegate = worker.as_tool("delegate", "Give a task to a worker.", on_stream=lambda _: None)
main = Agent("main", instructions="Hand the work out.", tools=[delegate])


async def run(task: str) -> str:
    result = Runner.run_streamed(main, task)
    async for _ in result.stream_events():
        pass
    return result.final_output


print(asyncio.run(run(sys.argv[1])))
