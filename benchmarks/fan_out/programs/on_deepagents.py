"""The fan-out on deepagents, with its own file tools."""

import asyncio
import sys

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain_anthropic import ChatAnthropic

main = create_deep_agent(
    ChatAnthropic(model="claude-sonnet-5-5", streaming=True),
    subagents=[{"name": "worker", "description": "Does a task.", "system_prompt": "Do the task."}],
    backend=FilesystemBackend(root_dir=".", virtual_mode=True),
)
state = asyncio.run(main.ainvoke({"messages": [{"role": "user", "content": sys.argv[1]}]}))
print(state["messages"][-1].text)
