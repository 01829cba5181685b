"""The Python API, and `depute mcp`."""

import json
import sys
from pathlib import Path
from textwrap import indent

from benchmarks.commands.inputs import write_project
from benchmarks.commands.model import reader, serving
from benchmarks.commands.scaling import Figures, Size
from benchmarks.measuring import COMMAND, Measured, run_measured

_PROGRAM = """
import asyncio, sys, depute

async def main():
    async with depute.Runtime(max_budget_usd=9999) as runtime:
{}

tasks = [f"Read {{path}}" for path in sys.argv[1:]]
assert [report.status for report in asyncio.run(main())] == ["completed"] * len(tasks)
"""
_WAYS = {
    "Runtime.run": 'return [await runtime.run("Explore", task) for task in tasks]',
    "Runtime.map": 'return [report async for report in runtime.map("Explore", tasks)]',
    "Runtime.start": 'return await asyncio.gather(*(runtime.start("Explore", task) for task in tasks))',
}
_ONE_BY_ONE = """
import sys, depute
assert all(depute.run("Explore", f"Read {path}").status == "completed" for path in sys.argv[1:])
"""


def python(size: Size) -> Figures:
    files = write_project(size.of(20))
    yield "import depute", run_measured(sys.executable, "-c", "import depute")
    with serving(reader):
        yield "depute.run, 20 times", run_measured(sys.executable, "-c", _ONE_BY_ONE, *files)
        for way, code in _WAYS.items():
            program = _PROGRAM.format(indent(code, " " * 8))
            yield f"{way}, 20 agents", run_measured(sys.executable, "-c", program, *files)


def mcp(size: Size) -> Figures:
    files = write_project(size.of(20))
    with serving(reader):
        yield "mcp, 20 delegations", _delegate_over_mcp(files)


def _delegate_over_mcp(files: list[Path]) -> Measured:
    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "timer", "version": "1"},
    }
    calls = [
        {"name": "delegate", "arguments": {"agent": "Explore", "task": f"Read {path}"}} for path in files
    ]
    messages = [
        {"id": "hello", "method": "initialize", "params": client},
        {"method": "notifications/initialized"},
        *({"id": number, "method": "tools/call", "params": call} for number, call in enumerate(calls)),
    ]
    Path("requests").write_text("".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in messages))
    # The server ends with its input, so that stays open until the last answer is in.
    session = f"""
        mkfifo answered
        cat requests answered | "$0" mcp --max-budget-usd 9999 | (head -n {len(calls) + 1}; : > answered)
    """
    measured = run_measured("sh", "-c", session, *COMMAND)
    assert measured.output.count("no fault") >= len(files), measured.output[-2000:]
    return measured


SCENARIOS = [python, mcp]
