"""Makes the README's pictures from a real conversation about a clone of this repository.

Run it from the project's root, after `make test`: `.venv/bin/python -m scripts.make_pictures [MODEL]`.
It needs Chromium. On the embedded model, which is the default, it takes about three minutes.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

from tests.support.cli import depute
from tests.support.tui import User, at_the_terminal
from tests.views.pages import chromium

PICTURES = Path("docs/pictures").resolve()
PROMPTS = (
    "@agent-Explore Where is MAX_PIPED_BYTES set, and what is its value?",
    "@agent-Explore Who calls room_for_results?",
    "@agent-code-reviewer Review my uncommitted changes",
)
SLIP = "src/depute/core/text.py", "'' if number == 1 else 's'", "'' if number != 1 else 's'"
"""The change that is reviewed."""


async def converse(model: str) -> tuple[str, str, str]:
    """The screen while the last subagent works, as SVG, and the ids of the run and its first subagent."""
    async with at_the_terminal(model, size=(136, 32)) as user:
        for prompt in PROMPTS:
            screen = await answer(user, prompt)
        return screen, user.session.run.id, user.session.feed.main.children[0].id


async def answer(user: User, prompt: str) -> str:
    feed, screen = user.session.feed, ""
    known = len(feed.board.agents) or 1
    await user.say(prompt)
    await user.until(lambda: feed.main and feed.main.is_at_work)
    while feed.main.is_at_work:
        if any(each.is_at_work for each in [*feed.board.agents.values()][known:]):
            screen = user.app.export_screenshot(title="depute")
        await asyncio.sleep(1)
    assert screen, user.screen
    return screen


def photograph(screen: str, address: str) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 1000}, color_scheme="dark", offline=True)
        page.set_content(re.sub(r"@font-face \{.*?\}", "", screen, flags=re.S))  # Those fonts are on the web.
        page.locator("svg").screenshot(path=PICTURES / "interface.png", omit_background=True)
        page.goto(address)
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=PICTURES / "page.png")


def main(model: str = "local") -> None:
    with tempfile.TemporaryDirectory() as home:
        clone = Path(home, "depute")
        subprocess.run(["git", "clone", "--quiet", ".", clone], check=True)
        os.environ.update(XDG_CACHE_HOME=platformdirs.user_cache_dir(), HOME=home)
        os.chdir(clone)
        name, old, new = SLIP
        Path(name).write_text(Path(name).read_text().replace(old, new))
        screen, run_id, agent_id = asyncio.run(converse(model))
        depute("tasks", "show", run_id, "--html", "run.html").check_returncode()
        photograph(screen, f"{(clone / 'run.html').as_uri()}#{agent_id}")


if __name__ == "__main__":
    main(*sys.argv[1:])
