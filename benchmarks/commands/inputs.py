"""Projects and agents that were not made to be measured."""

import os
import re
import shutil
import sysconfig
from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import depute
from tests.support.agents import write
from tests.support.reviews import commit, git

_PACKAGES = Path(sysconfig.get_path("purelib"))
_AGENT_FILES = Path(
    os.environ.get("AGENT_FILES") or Path(depute.__file__).with_name("catalog") / "agents"
).resolve()
_NAME = re.compile(r"^name: *[\"']?([\w-]+).*", re.MULTILINE)


@cache
def _sources() -> list[Path]:
    return sorted(path for path in _PACKAGES.glob("[a-z]*/**/*.py") if path.stat().st_size > 500)


def write_project(files: int) -> list[Path]:
    """Commits so many modules, taken evenly from all the packages."""
    chosen = _sources()[:: len(_sources()) // files][:files]
    copies = [Path("src", each.relative_to(_PACKAGES)) for each in chosen]
    for source, copy in zip(chosen, copies, strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    git("config", "gc.auto", "0")  # It would go on in the background.
    commit()
    return copies


def source_text(size: int) -> str:
    parts = []
    for path in _sources():
        parts.append(path.read_text(errors="replace")[:size])
        if (size := size - len(parts[-1])) <= 0:
            break
    return "".join(parts)


def agent_texts(total: int) -> Iterator[tuple[str, str]]:
    """Names and files. Each name gets a number, since the files are used again when they run out."""
    texts = [path.read_text(errors="replace") for path in sorted(_AGENT_FILES.rglob("*.md"))]
    named = [(found[1], text) for text in texts if (found := _NAME.search(text))]
    spread = named[:: max(1, len(named) // total)]
    for number, (name, text) in enumerate(islice(cycle(spread), total)):
        yield f"{name}-{number}", _NAME.sub(f"name: {name}-{number}", text, count=1)


def write_agents(total: int) -> list[str]:
    return [write(Path(f".claude/agents/{name}.md"), text).stem for name, text in agent_texts(total)]
