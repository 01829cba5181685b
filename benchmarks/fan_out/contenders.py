"""depute and its peers: how each is installed, started and told to delegate."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.measuring import COMMAND
from tests.support.servers import Call

PEERS = Path(__file__).parents[2] / ".peers"
PROGRAMS = Path(__file__).with_name("programs")
MAIN_TASK, CHILD_TASK = "Hand out the survey.", "Look at app.py."
LIFTED = "100000"

_AGENT = Call(
    "Agent",
    {"description": "Look", "prompt": CHILD_TASK, "subagent_type": "worker", "run_in_background": False},
)
_DELEGATE = Call("delegate", {"input": CHILD_TASK})


def _looks(grep: str, glob: str) -> list[Call]:
    searches = Call("Grep", {"pattern": grep}), Call("Glob", {"pattern": glob})
    return [Call("Read", {"file_path": "app.py"}), *searches]


def _deep_looks(grep: str, glob: str) -> list[Call]:
    searches = Call("grep", {"pattern": grep}), Call("glob", {"pattern": glob})
    return [Call("read_file", {"file_path": "/app.py", "limit": 200}), *searches]


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[str | Path]
    """The main agent's task goes after it."""
    hand_over: Call
    looks: Callable[[str, str], list[Call]] = _looks
    environ: Mapping[str, str] = field(default_factory=dict)
    packages: Sequence[str] = ()
    is_python: bool = True

    def install(self) -> None:
        """Once, into an environment of its own."""
        home = PEERS / self.name
        done = home / "installed"
        if not self.packages or (done.exists() and done.read_text().split() == [*self.packages]):
            return
        print(f"Installing {self.name} in {home}", file=sys.stderr)
        if self.is_python:
            subprocess.check_call([sys.executable, "-m", "venv", "--clear", home])
            subprocess.check_call([home / "bin/pip", "install", "--quiet", *self.packages])
        else:
            subprocess.check_call(["npm", "install", "--silent", "--prefix", home, *self.packages])
        done.write_text("\n".join(self.packages))


def _program(name: str) -> list[Path]:
    return [PEERS / name / "bin/python", PROGRAMS / f"on_{name.replace('-', '_')}.py"]


DEPUTE = Contender(
    "depute", [*COMMAND, "--concurrency", LIFTED, "--max-budget-usd", LIFTED, "-p"], hand_over=_AGENT
)
CLAUDE_CODE = Contender(
    "claude-code",
    [PEERS / "claude-code/node_modules/.bin/claude", "--allowedTools=Grep,Glob", "-p"],
    hand_over=_AGENT,
    environ={
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": LIFTED,
        "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY": LIFTED,
    },
    packages=["@anthropic-ai/claude-code@2.1.358"],
    is_python=False,
)
DEEPAGENTS = Contender(
    "deepagents",
    _program("deepagents"),
    hand_over=Call("task", {"description": CHILD_TASK, "subagent_type": "worker"}),
    looks=_deep_looks,
    packages=["deepagents==0.7.32", "langchain-anthropic"],
)
PYDANTIC_AI = Contender(
    "pydantic-ai", _program("pydantic-ai"), _DELEGATE, packages=["pydantic-ai-slim[anthropic]==2.85.0"]
)
OPENAI_AGENTS = Contender(
    "openai-agents", _program("openai-agents"), _DELEGATE, packages=["openai-agents==0.30.0"]
)
CONTENDERS = (DEPUTE, CLAUDE_CODE, DEEPAGENTS, PYDANTIC_AI, OPENAI_AGENTS)
