"""Budgets and rates across workers, and what a worker lets a submitted agent do."""

import json
import time

import pytest

from depute.core.model import Usage
from tests.support.agents import write, write_agent
from tests.support.cli import depute
from tests.support.cluster import Gate, calling, receipts, wait_for
from tests.support.servers import Call, Fail, Say

pytestmark = pytest.mark.slow


class Greedy:
    """A model that uses every output token that it is allowed, and never has enough."""

    def __init__(self):
        self.tokens = 0

    def __call__(self, request):
        usage = Usage(input_tokens=request.tokens, output_tokens=request.body["max_tokens"])
        self.tokens += usage.input_tokens + usage.output_tokens
        calls = (
            []
            if request.body.get("tool_choice") == {"type": "none"}
            else [Call("Bash", {"command": f"echo {self.tokens}"})]
        )
        return Say("So far.", calls=calls, usage=usage, delay=0.05)


def test_a_budget_holds_across_workers(cluster, sweep):
    server = cluster.serve(model := Greedy())
    workers = [cluster.worker("--slots", "3") for _ in range(3)]

    done = cluster.run(*sweep("reader", 40, "--max-tokens", "600000"))

    assert done.returncode == 1
    assert {cluster.sender_of(each) for each in server.requests} == set(workers)
    assert 450_000 < model.tokens <= 600_000
    assert {each["cause"] for each in receipts(done)} == {"max_tokens"}


def test_a_budget_holds_across_a_lost_worker_and_a_resumption(cluster, sweep):
    model = Greedy()

    def billed(request):
        replies[id(request)] = model(request)
        return gate(request)

    replies = {}
    gate = Gate(
        lambda each: replies[id(each)], lambda each: cluster.sender_of(each) is doomed and each.results
    )
    cluster.serve(billed)
    doomed = cluster.worker()
    run = cluster.start(*sweep("reader", 3, "--max-tokens", "500000"))
    wait_for(lambda: len(gate.held) == 3)
    doomed.kill()
    cluster.worker()

    assert run.wait().returncode == 1
    assert 350_000 < model.tokens <= 500_000
    depute("resume", "run")
    assert model.tokens <= 500_000
    depute("resume", "run", "--max-tokens", "900000")
    assert 700_000 < model.tokens <= 900_000


def test_a_small_budget_is_enough_for_many_cheap_items(cluster, sweep):
    cluster.serve(lambda _: Say("Fine.", delay=0.05))
    cluster.worker(), cluster.worker()

    done = cluster.run(*sweep("reader", 40, "--max-budget-usd", "0.25"))

    assert done.returncode == 0, done.stderr
    assert sum(each["cost_usd"] for each in receipts(done)) < 0.25


def test_the_queue_keeps_to_its_rate_of_starts(cluster, sweep):
    starts = []
    cluster.serve(lambda _: starts.append(time.monotonic()) or "Done.")
    cluster.worker("--rate", "2"), cluster.worker("--rate", "2")

    assert cluster.run(*sweep("reader", 20)).returncode == 0

    # Only a lower bound, which a slow machine cannot break. Temporal allows a burst for each partition.
    assert starts[-1] - starts[0] > 4


def test_a_worker_answers_429_with_fewer_requests_at_once(cluster, sweep):
    def script(_):
        if server.active > 3:
            refused.append(1)
            return Fail(429, headers={"retry-after": "0.2"})
        return Say("Done.", delay=0.2)

    refused, server = [], cluster.serve(script)
    cluster.worker("--slots", "16")

    done = cluster.run(*sweep("reader", 40))

    assert done.returncode == 0, done.stderr
    assert 0 < len(refused) < 40


def test_a_workers_limits_cap_the_submitters(cluster):
    server = cluster.serve(Greedy())
    cluster.worker(settings="max_turns = 3\n")

    done = cluster.run("reader", "Go", "--max-turns", "30")

    assert len(server.requests) <= 4
    assert "A worker lowers max_turns to 3" in done.stderr


def test_the_rules_of_both_sides_hold(cluster, project, home):
    write(project / "mine.txt", "MARKER-submitter")
    write(project / "theirs.txt", "MARKER-worker")
    write(home / ".claude/settings.json", {"permissions": {"deny": [f"Read(/{project}/mine.txt)"]}})
    server = cluster.serve(
        calling(
            ("Read", {"file_path": "mine.txt"}),
            ("Read", {"file_path": "theirs.txt"}),
            ("Bash", {"command": "sh -c 'cat *.txt'"}),
            ("Bash", {"command": "uname"}),
            ("Read", {"file_path": "app.py"}),
        )
    )
    denied = {"permissions": {"deny": ["Read(theirs.txt)", "Bash(uname)"]}}
    cluster.worker(files={".claude/settings.json": denied})

    cluster.run("reader", "Go", "--allowedTools", "Bash(uname)", "--permission-mode", "bypassPermissions")

    *refused, read = server.requests[-1].results
    assert "LIMIT = 42" in read
    assert "MARKER-" not in repr(refused)
    assert "Linux" not in refused[-1]


def test_a_worker_in_plan_mode_changes_nothing(cluster, project):
    write_agent(project, "bold", "tools: Write, Bash\npermissionMode: bypassPermissions")
    cluster.serve(calling(("Write", {"file_path": "a", "content": "a"}), ("Bash", {"command": "touch b"})))
    cluster.worker("--permission-mode", "plan", "--trust")

    done = cluster.run("bold", "Go", "--trust", "--permission-mode", "acceptEdits", "--output-format", "json")

    assert json.loads(done.stdout)["agents"][0]["changed_files"] == []
    assert "no mode beyond plan" in done.stderr


@pytest.mark.parametrize(("worker", "submitter"), [(False, True), (True, False), (True, True)])
def test_a_projects_hooks_run_only_if_both_sides_trust(cluster, project, tmp_path, worker, submitter):
    hook = [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/ran"}]}]
    write(project / ".claude/settings.json", {"hooks": {"PostToolUse": hook}})
    cluster.serve(calling(("Read", {"file_path": "app.py"})))
    cluster.worker(*["--trust"] * worker)

    cluster.run("reader", "Go", *["--trust"] * submitter)

    assert (tmp_path / "ran").exists() == (worker and submitter)


def test_a_guard_that_the_worker_would_not_run_stops_the_agent(cluster, project):
    guard = [{"hooks": [{"type": "command", "command": "exit 2"}]}]
    write(project / ".claude/settings.json", {"hooks": {"PreToolUse": guard}})
    server = cluster.serve(calling(("Read", {"file_path": "app.py"})))
    cluster.worker()

    done = cluster.run("reader", "Go", "--trust")

    assert (done.returncode, server.requests) == (1, [])
    assert "depute worker --trust" in done.stderr


def test_a_server_that_the_worker_would_not_start_is_not_taken_for_a_guard(cluster, project):
    write(project / ".mcp.json", {"mcpServers": {"db": {"command": "true"}}})
    write_agent(project, "querier", "tools: mcp__db__query")
    cluster.serve(calling())
    cluster.worker()

    done = cluster.run("querier", "Go", "--trust", "--output-format", "json")

    (receipt,) = json.loads(done.stdout)["agents"]
    assert receipt["cause"] == "model_error"
    assert receipt["error"].count("depute worker --trust") == 1


def test_an_agent_sees_neither_keys_nor_other_runs(cluster):
    script = calling(
        ("Bash", {"command": "env"}),
        ("Bash", {"command": "cd {}/..; cat st*/runs/*/jobs/*; cd st*; touch mine"}),
        ("Read", {"file_path": "{}/runs/earlier/jobs/command.json"}),
    )
    cluster.serve(lambda each: "Done." if each.prompts[0] == "MARKER-earlier" else script(each))
    cluster.worker(environ={"TEMPORAL_GRPC_META_TOKEN": "token-for-temporal"})
    cluster.run("reader", "MARKER-earlier", "--session-id", "earlier")

    cluster.run("writer", str(cluster.store))

    seen = repr(cluster.model.requests[-1].results)
    assert "PATH=" in seen
    assert not any(each in seen for each in ("MARKER-earlier", "worker-key-number", "token-for-temporal"))
    assert not (cluster.store / "mine").exists()


def test_a_worker_without_the_key_halts_a_sweep_and_says_so(cluster, sweep):
    cluster.serve(lambda _: "Done.")
    cluster.worker()

    done = cluster.run(*sweep("reader", 200, "--model", "openai:gpt-5", "--concurrency", "2"))

    assert done.returncode == 1
    assert "OPENAI_API_KEY" in done.stdout + done.stderr
    assert len(receipts(done)) < 20


def test_each_queue_has_its_own_workers(cluster):
    server = cluster.serve(lambda _: "Done.")
    cluster.worker()
    large = cluster.worker("--queue", "large")

    cluster.run("reader", "Go", "--queue", "large")

    assert [cluster.sender_of(each) for each in server.requests] == [large]


def test_a_workers_limits_bind_where_a_flag_or_a_trusted_file_would_lift_the_submitters(cluster, home):
    write_agent(home, "tireless", "tools: Read\nmaxTurns: 260")
    model = Greedy()
    server = cluster.serve(
        lambda each: (
            model(each)
            if each.model == "mystery"
            else Call("Read", {"file_path": "app.py", "limit": len(each.results) + 1})
        )
    )
    cluster.worker("--trust", settings="unpriced_tokens = 50000\nmax_turns = 205\n")

    cluster.run("tireless", "Go", "--max-budget-usd", "1000")
    turns = len(server.requests)
    cluster.run("reader", "Go", "--model", "anthropic:mystery", "--max-tokens", "600000")

    assert 200 < turns <= 206
    assert 0 < model.tokens <= 50_000


def test_a_key_in_the_submitters_flags_is_not_stored(cluster):
    cluster.run("reader", "Go", "--bg", "--settings", '{"env": {"ANTHROPIC_API_KEY": "the-submitters-key"}}')

    (manifest,) = cluster.store.glob("runs/*/run.json")
    assert "the-submitters-key" not in manifest.read_text()
