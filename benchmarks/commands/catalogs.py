"""The commands that read every agent file."""

from itertools import islice
from pathlib import Path

import yaml

from benchmarks.commands.inputs import agent_texts, source_text, write_agents
from benchmarks.commands.model import LAVISH, REPORT, serving
from benchmarks.commands.scaling import Figures, Size, depute
from tests.support.agents import write, write_agent
from tests.support.plugins import commit, write_marketplace
from tests.support.servers import Call

_FINDINGS_OR_NONE = (0, 1)


def agents(size: Size) -> Figures:
    name = write_agents(size.of(200))[0]
    yield "agents list, 200 agents", depute("agents", "list", says=name)
    yield "agents show, 200 agents", depute("agents", "show", name, says=name)
    yield "agents search, 200 agents", depute("agents", "search", "review my code for bugs", says="review")
    yield (
        "agents create, 200 agents",
        depute("agents", "create", "fresh", "--description", "Use for new work."),
    )
    yield "lint, 200 agents", depute("lint", exits=_FINDINGS_OR_NONE)
    yield "trust, 200 agents", depute("trust")
    with serving(lambda _: REPORT):
        yield "doctor, 200 agents", depute("doctor", says="claude")
        yield "run, 200 agents", depute("run", "Explore", "Look.", says="no fault")
        yield "-p, 200 agents", depute("-p", "Review my code for bugs.", says="no fault")


def plugins(size: Size) -> Figures:
    shop, names = Path.home() / "shop", [f"kit-{number}" for number in range(size.of(20))]
    texts = agent_texts(len(names) * 5)
    for plugin in names:
        write(shop / plugin / ".claude-plugin/plugin.json", {"name": plugin, "version": "1.0.0"})
        for name, text in islice(texts, 5):
            write(shop / plugin / f"agents/{name}.md", text)
    commit(write_marketplace(shop, *names))
    yield "plugin validate, 20 plugins", depute("plugin", "validate", shop, exits=_FINDINGS_OR_NONE)
    yield "plugin marketplace add, 20 plugins", depute("plugin", "marketplace", "add", shop.as_uri())
    yield "plugin install, 20 plugins", depute("plugin", "install", *names)
    yield "plugin list, 20 plugins", depute("plugin", "list", says=names[-1])
    yield "plugin update, 20 plugins", depute("plugin", "update")
    yield "agents list, 20 plugins", depute("agents", "list", says=f"{names[-1]}:")
    yield "plugin disable, one of 20", depute("plugin", "disable", names[-1])
    yield "plugin uninstall, one of 20", depute("plugin", "uninstall", names[-1])


def evals(size: Size) -> Figures:
    write_agents(size.of(20))
    write_agent(Path(), "reader", "tools: Read")
    case = {"files": {"app.py": source_text(5000)}, "task": "Read app.py.", "expect": {"cites": "app.py:1"}}
    cases = [{"name": f"case-{number}", **case} for number in range(size.of(10))]
    write(Path(".claude/evals/reader.yaml"), yaml.safe_dump({"agent": "reader", "cases": cases}))
    with serving(
        lambda request: "See app.py:1." if request.results else Call("Read", {"file_path": "app.py"})
    ):
        yield "eval --record, 10 cases", depute("eval", "--record", *LAVISH, says="pass")
    yield "eval --replay, 10 cases", depute("eval", "--replay", says="pass")


SCENARIOS = [agents, plugins, evals]
