import pytest

from tests.support.agents import write, write_agent
from tests.support.cluster import HEARTBEAT, Cluster, Temporal, lines


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    with Temporal(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def agents(project, home):
    write(home / ".config/depute/config.toml", HEARTBEAT)
    write_agent(project, "reader", "tools: Read, Bash")
    write_agent(project, "writer", "tools: Read, Write, Bash")


@pytest.fixture
def cluster(temporal, tmp_path, agents):
    with Cluster(temporal, tmp_path) as made:
        yield made


@pytest.fixture
def sweep(tmp_path):
    def arguments(agent, count, *more):
        (items := tmp_path / "items").write_text(lines(count))
        return [agent, "{}", "--each-line", items, "--output-format", "json", "--session-id", "run", *more]

    return arguments
