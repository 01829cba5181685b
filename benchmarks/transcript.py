"""The processor time of one frame of the conversation's view, at 160x50."""

import asyncio
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from textual.app import App, ComposeResult

from depute.core.events import TextDelta
from depute.core.messages import ToolResult
from depute.tui.transcript import TranscriptView
from depute.views.board import Board
from depute.views.transcript import Asked, Call, Entry, Remark, Said, Transcript

SIZE = 160, 50
REPLY_CHARS = 50_000
DELTA_CHARS = 150


def joined(folder: str, pattern: str) -> str:
    return "".join(path.read_text() for path in sorted(Path(folder).glob(pattern)))


class Stage(App[None]):
    def __init__(self) -> None:
        super().__init__(ansi_color=True)
        self.transcript = Transcript()
        self.view = TranscriptView(self.transcript, Board(), None)

    def compose(self) -> ComposeResult:
        yield self.view

    def milliseconds(self, step: Callable[[], object]) -> float:
        began = time.thread_time()
        step()
        self.view.render_lines(self.view.size.region)
        return (time.thread_time() - began) * 1000


async def stream(name: str, text: str) -> None:
    stage, frames = Stage(), []
    async with stage.run_test(size=SIZE):
        for start in range(0, REPLY_CHARS, DELTA_CHARS):
            stage.transcript.apply(TextDelta(text[start : start + DELTA_CHARS]))
            frames.append(stage.milliseconds(stage.view.catch_up))
    middle, high = statistics.median(frames), statistics.quantiles(frames, n=20)[-1]
    print(f"50 KB of {name}: median {middle:.1f} ms, 95% {high:.1f} ms, most {max(frames):.0f} ms")


async def browse(name: str, entries: list[Entry]) -> None:
    stage = Stage()
    async with stage.run_test(size=SIZE) as pilot:
        view = stage.view
        stage.transcript.entries += entries
        steps = {"open": view.catch_up, "unfold": view.toggle_details, "page up": view.action_page_up}
        took = {label: stage.milliseconds(step) for label, step in steps.items()}
        began = time.thread_time()
        await pilot.resize_terminal(100, 40)
        took["resize"] = (time.thread_time() - began) * 1000
    print(f"{name}: {', '.join(f'{label} {each:.0f} ms' for label, each in took.items())}")


def call(tool: str, result: str, **arguments: str) -> Call:
    return Call(tool, json.dumps(arguments), "subject", True, ToolResult("id", result))


async def main() -> None:
    prose, output = joined("docs", "*.md"), "a line of output\n" * 310_000
    await stream("Markdown", prose)
    await stream("one code block", "````python\n" + joined("src/depute/core", "*.py"))
    await stream("one paragraph", "Some **bold** words and `code` here, and on it goes. " * 1000)
    await stream("one list", "- an *item* with `code`\n" * 2100)
    await stream("one table", "|a|b|c|\n|-|-|-|\n" + "| one | `two` | three |\n" * 2100)
    turn: list[Entry] = [Asked("Go on."), Said(prose[:1500]), call("Read", "x\n" * 100), Remark("A note.")]
    await browse("5,000 entries", turn * 1250)
    await browse("A result of 5 MB", [call("Bash", output)])
    await browse("A Write of 5 MB", [call("Write", "Done.", content=output)])
    await browse("A result of one 1 MB line", [call("Bash", "x" * 10**6)])
    await browse("A reply of one 1 MB line", [Said("ab " * 333_333)])


if __name__ == "__main__":
    asyncio.run(main())
