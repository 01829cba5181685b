"""Runs to make pages of, and the data that a page holds."""

import asyncio
import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import msgspec
from click.testing import CliRunner

import depute
from depute.cli import cli
from depute.core.messages import Text
from depute.core.model import Usage
from depute.testing import Price, Reply, call
from tests.support.agents import write_agent
from tests.support.trees import Cast, hand, run_tree

FREE = Price(0, 0)
READ = call("Read", file_path="app.py")
FINDINGS = "## Findings\n\n- app.py:1 sets **the limit**\n- lib/gone.py:9 is wrong"
QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "Install chromium, and put it on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)


def invoke(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


def html_of(prefix):
    return invoke("tasks", "show", prefix, "--html", "-").stdout


def data_of(prefix):
    """The index, and each agent's row with its detail."""
    blocks = re.findall(r'<script type="application/json" class="\w+">(.*?)</script>', html_of(prefix))
    *details, index = map(json.loads, blocks)
    return index, [row | detail for row, detail in zip(index["rows"], details, strict=True)]


def audit():
    """A main agent, a reviewer with a scout, and an agent that runs out of turns. Gives their receipts."""
    write_agent(Path(), "reviewer", "tools: Read, Agent\ncolor: purple")
    write_agent(Path(), "scout", "tools: Read\ncolor: cyan")
    write_agent(Path(), "hasty", "tools: Read\nmaxTurns: 1")
    parts = {
        "main": [hand("review it", "reviewer"), hand("hurry up", "hasty"), "All done."],
        "review": [[READ, hand("look around", "scout")], FINDINGS],
        "look": [READ, Reply((Text("Nothing."),), usage=Usage(1000, 200))],
        "hurry": [READ, "Half done."],
    }
    reports, _ = run_tree(Cast(parts, price=Price(3, 15)), session_id="audit")
    return {each.agent: each for each in reports}


def converse(parts, prompts, price=FREE, **options):
    """Each prompt is a round of its own, as with `-p --resume`."""

    async def go(prompt, **which):
        async with depute.Runtime(model=Cast(parts, price=price), **which, **options) as runtime:
            return await runtime.prompt(prompt)

    first = asyncio.run(go(prompts[0], session_id="talk"))
    return [first, *(asyncio.run(go(prompt, resume="talk")) for prompt in prompts[1:])]


def rewrite(journal, change):
    """`change` takes the journal's events, and gives those to store."""
    header = Path(journal).read_bytes().splitlines()[0]
    events = change(list(depute.read_journal(journal)))
    Path(journal).write_bytes(b"\n".join([header, *map(msgspec.json.encode, events), b""]))


def delay_after(moment, seconds, folder):
    """Moves all that happened after `moment` later."""

    def moved(event):
        return msgspec.structs.replace(event, time=event.time + seconds * (event.time > moment))

    for journal in Path(folder).glob("*.jsonl"):
        rewrite(journal, lambda events: map(moved, events))
