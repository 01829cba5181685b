import json
import tempfile
from contextlib import ExitStack

import pytest
import yaml
from click import ClickException

from depute.cli import cli
from depute.core.errors import UsageError
from tests.support.agents import write, write_agent
from tests.support.servers import ModelServer, set_environ


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder in which copies are made."""
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def serve(monkeypatch):
    """Starts a model server, and points the provider at it."""
    with ExitStack() as stack:

        def start(script, **options):
            server = stack.enter_context(ModelServer(script, **options))
            set_environ(monkeypatch, server.environ())
            return server

        yield start


@pytest.fixture
def cases(project):
    """Writes the agent `tester` and its case file. A case gets a name and a task if it has none."""

    def write_cases(*given, fields="", body="Do the job."):
        write_agent(project, "tester", fields, body)
        listed = [
            {"name": f"case-{number}", **({} if "request" in case else {"task": "Go."}), **case}
            for number, case in enumerate(given, 1)
        ]
        return write(
            project / ".claude/evals/tester.yaml", yaml.safe_dump({"agent": "tester", "cases": listed})
        )

    return write_cases


class Done:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out, err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def results(self):
        return self.json["results"]

    @property
    def result(self):
        (only,) = self.results
        return only

    @property
    def faults(self):
        checks = (check for result in self.results for check in result["checks"])
        return {
            f"{each['key']} {each['expected']}".strip(): each["detail"]
            for each in checks
            if each["outcome"] != "passed"
        }


@pytest.fixture
def evaluate(project, temporary, capsys):
    """Runs `depute eval` in this process, with --json unless `text` is set."""

    def run(*arguments, text=False):
        try:
            status = cli.main(["eval", *map(str, arguments), *["--json"] * (not text)], standalone_mode=False)
        except (UsageError, ClickException) as error:
            return Done(2, capsys.readouterr().out, str(error))
        return Done(status, *capsys.readouterr())

    return run
