"""Workers, servers and submitters that die, freeze or leave."""

import json
import os
import shutil
import signal
from collections import Counter

import pytest

from tests.support.agents import write
from tests.support.cli import depute
from tests.support.cluster import (
    Cluster,
    Gate,
    Temporal,
    appending,
    calling,
    check_each_was_done_once,
    receipts,
    status_of,
    wait_for,
)
from tests.support.servers import Call, Fail

pytestmark = pytest.mark.slow


def test_a_worker_is_killed_among_writers_and_every_result_comes_once(cluster, project, sweep):
    gate = Gate(appending, lambda each: cluster.sender_of(each) is doomed and len(each.results) == 2)
    server = cluster.serve(gate)
    doomed, survivor = cluster.worker("--slots", "3"), cluster.worker("--slots", "3")
    run = cluster.start(*sweep("writer", 12))
    wait_for(lambda: len(gate.held) == 3)

    doomed.kill()

    check_each_was_done_once(run.wait(), 12, project)
    assert survivor.stderr.count("Taking over") == 3
    asked = Counter((each.prompts[0], len(each.results)) for each in server.requests)
    assert {key for key, times in asked.items() if times > 1} == {(each.prompts[0], 2) for each in gate.held}
    assert status_of("run") == "completed"


def test_a_command_that_was_cut_short_leaves_no_trace(cluster, project, tmp_path, sweep):
    def script(request):
        if len(request.results) == 1:
            return Call("Bash", {"command": "echo half >> file-0; sleep 600"})
        return "Done." if request.results else appending(request)

    server = cluster.serve(script)
    doomed = cluster.worker()
    run = cluster.start(*sweep("writer", 1))
    wait_for(lambda: any("half" in each.read_text() for each in doomed.home.rglob("file-0")))
    doomed.kill()
    cluster.worker()

    assert run.wait().returncode == 0, run.stderr
    depute("tasks", "apply", "run")
    assert (project / "file-0").read_text() == "0\n"
    assert "go on elsewhere" in json.dumps(server.requests[-1].body)


def test_a_writer_outlives_two_workers(cluster, project, sweep):
    gate = Gate(appending, lambda each: len(each.results) == len(cluster.workers) < 3)
    cluster.serve(gate)
    first = cluster.worker()
    run = cluster.start(*sweep("writer", 1))
    wait_for(lambda: gate.held)
    first.kill()
    second = cluster.worker()
    wait_for(lambda: len(gate.held) == 2)
    second.kill()
    cluster.worker()

    check_each_was_done_once(run.wait(), 1, project)


@pytest.mark.parametrize("thaws", ["while the other works", "after the run"])
def test_a_worker_that_was_only_frozen_can_no_longer_append(cluster, project, sweep, thaws):
    def script(request):
        if cluster.sender_of(request) is slow and len(request.results) >= 1:
            return Call("Bash", {"command": "echo stale >> file-0"}) if len(request.results) == 1 else "Stale"
        return appending(request)

    late = Gate(script, lambda each: cluster.sender_of(each) is not slow and len(each.results) == 2)
    early = Gate(late, lambda each: cluster.sender_of(each) is slow and len(each.results) == 1)
    cluster.serve(early)
    slow = cluster.worker()
    run = cluster.start(*sweep("writer", 1))
    wait_for(lambda: early.held)
    slow.signal(signal.SIGSTOP)
    early.open()
    other = cluster.worker()
    wait_for(lambda: late.held)
    if thaws == "after the run":
        late.open()
        run.wait()

    slow.signal(signal.SIGCONT)
    slow.signal(signal.SIGTERM)
    slow.wait()
    late.open()

    check_each_was_done_once(run.wait(), 1, project)
    assert "Taking over" in other.stderr
    assert "stale" not in depute("tasks", "logs", "run").stdout.lower()
    assert "could not go on" not in run.stderr


def test_a_sweep_outlasts_a_restart_of_the_server(agents, project, tmp_path, sweep):
    with Temporal(tmp_path, keeps_state=True) as temporal, Cluster(temporal, tmp_path) as cluster:
        gate = Gate(appending, lambda each: each.prompts[0] in "23" and len(each.results) == 1)
        cluster.serve(gate)
        worker = cluster.worker()
        run = cluster.start(*sweep("writer", 8, "--concurrency", "2"))
        wait_for(lambda: len(gate.held) == 2)

        temporal.kill()
        gate.open()
        wait_for(lambda: "Agents that have begun go on" in worker.stderr)
        temporal.start()

        check_each_was_done_once(run.wait(), 8, project)
        assert len(cluster.model.requests) == 8 * 4


def test_a_run_that_the_server_has_forgotten_is_resumed_from_the_store(agents, project, tmp_path, sweep):
    with Temporal(tmp_path) as temporal, Cluster(temporal, tmp_path) as cluster:
        gate = Gate(appending, lambda each: each.prompts[0] == "2" and len(each.results) == 2)
        cluster.serve(gate)
        cluster.worker()
        cluster.run(*sweep("writer", 4, "--concurrency", "1", "--bg"))
        wait_for(lambda: gate.held)
        temporal.kill()
        temporal.start()

        again = cluster.begin("resume", "run")
        wait_for(lambda: len(gate.held) == 2)
        gate.open()

        check_each_was_done_once(again.wait(), 4, project)


def test_sigterm_lets_agents_finish_and_takes_no_more(cluster, project, sweep):
    gate = Gate(appending, lambda each: len(each.results) == 1)
    server = cluster.serve(gate)
    leaving = cluster.worker("--slots", "2")
    run = cluster.start(*sweep("writer", 5))
    wait_for(lambda: len(gate.held) == 2)

    leaving.signal(signal.SIGTERM)
    wait_for(lambda: "Draining, with 2 agents at work" in leaving.stderr)
    gate.open()

    assert leaving.wait().returncode == 0
    assert len(server.requests) == 2 * 4
    assert not list(leaving.home.glob(".local/state/depute/workers/*"))
    following = cluster.worker()
    check_each_was_done_once(run.wait(), 5, project)
    assert "Taking over" not in following.stderr


def test_a_second_signal_ends_a_worker_and_another_takes_over(cluster, project, sweep):
    gate = Gate(appending, lambda each: cluster.sender_of(each) is leaving and len(each.results) == 1)
    cluster.serve(gate)
    leaving = cluster.worker()
    run = cluster.start(*sweep("writer", 1))
    wait_for(lambda: gate.held)
    leaving.signal(signal.SIGTERM)
    wait_for(lambda: "Draining" in leaving.stderr)

    leaving.signal(signal.SIGTERM)

    leaving.wait()
    cluster.worker()
    check_each_was_done_once(run.wait(), 1, project)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_submitter_leaves_and_attaches_again(cluster, project, sweep, number):
    gate = Gate(appending, lambda each: each.prompts[0] == "2")
    server = cluster.serve(gate)
    cluster.worker()
    run = cluster.start(*sweep("writer", 4, "--concurrency", "1"))
    wait_for(lambda: gate.held)

    run.signal(number)

    assert ("To attach: depute resume run" in run.wait().stderr) == (number == signal.SIGINT)
    assert status_of("run") == "running"
    assert "under way" in depute("resume", "run", "--max-turns", "3").stderr
    again = cluster.begin("resume", "run")
    wait_for(lambda: "is with the cluster" in again.stderr)
    gate.open()
    check_each_was_done_once(again.wait(), 4, project)
    assert len(server.requests) == 4 * 4


def test_a_run_is_stopped_and_goes_on_later_with_its_writers_files(cluster, project, sweep):
    gate = Gate(appending, lambda each: each.prompts[0] in "12" and len(each.results) == 2)
    server = cluster.serve(gate)
    cluster.worker()
    run = cluster.start(*sweep("writer", 5, "--concurrency", "2"))
    wait_for(lambda: len(gate.held) == 2)

    stopped = depute("tasks", "stop", "run")

    assert stopped.returncode == 0, stopped.stderr
    assert run.wait().returncode == 1
    assert status_of("run") != "running"
    assert {each.prompts[0] for each in server.requests} == set("012")
    gate.open()
    check_each_was_done_once(depute("resume", "run"), 5, project)
    assert len(server.requests) == 5 * 4 + 2


def test_one_agent_is_steered_and_another_stopped(cluster, sweep):
    def script(request):
        return (
            "Steered"
            if "Change course" in json.dumps(request.body)
            else Call("Bash", {"command": "sleep 0.2"})
        )

    server = cluster.serve(script)
    cluster.worker()
    run = cluster.start(*sweep("reader", 2, "--max-turns", "400"))
    wait_for(lambda: len({each.prompts[0] for each in server.requests}) == 2)
    first, second = (each.stem for each in cluster.store.glob("runs/run/*.jsonl"))

    assert depute("tasks", "send", first, "Change course").returncode == 0
    assert depute("tasks", "stop", second).returncode == 0

    statuses = {each["id"]: each["status"] for each in receipts(run.wait())}
    assert statuses == {first: "completed", second: "cancelled"}


def test_a_store_that_drops_off_stops_no_run(cluster, project, sweep):
    gate = Gate(appending, lambda each: len(each.results) == 2)
    cluster.serve(gate)
    worker = cluster.worker()
    cluster.run(*sweep("writer", 2, "--bg"))
    wait_for(lambda: len(gate.held) == 2)

    away = cluster.store.rename(cluster.store.with_name("away"))
    cluster.store.mkdir()
    gate.open()
    wait_for(lambda: worker.stderr.count("for another try") >= 2)
    assert not list(cluster.store.iterdir())
    away.rename(cluster.store)

    check_each_was_done_once(depute("resume", "run"), 2, project)


def test_the_submitter_hears_why_a_worker_cannot_go_on(cluster):
    cluster.serve(lambda _: "Done.")
    cluster.run("reader", "Go", "--bg", "--session-id", "run")
    charter = cluster.store / "runs/run/charters/1.json"
    whole = charter.read_text()
    charter.write_text('{"version": 99}')
    cluster.worker()

    run = cluster.begin("resume", "run")

    wait_for(lambda: "has a later format" in run.stderr)
    charter.write_text(whole)
    assert run.wait().stdout == "Done.\n"


def test_a_command_outlasts_a_server_that_is_down_for_longer_than_a_heartbeat(agents, tmp_path):
    with Temporal(tmp_path, keeps_state=True) as temporal, Cluster(temporal, tmp_path) as cluster:
        server = cluster.serve(calling(("Bash", {"command": "sleep 14; echo finished"})))
        cluster.worker()
        run = cluster.start("reader", "Go")
        wait_for(lambda: server.requests)
        temporal.kill()

        assert "finished" in wait_for(lambda: server.requests[-1].results)[0]
        temporal.start()
        assert (run.wait().stdout, len(server.requests)) == ("Done.\n", 2)


def test_the_work_of_a_lost_writer_is_not_pruned(cluster, project, sweep):
    gate = Gate(appending, lambda each: len(each.results) == 2)
    cluster.serve(gate)
    doomed = cluster.worker()
    cluster.run(*sweep("writer", 1, "--bg"))
    wait_for(lambda: gate.held)
    doomed.kill()
    assert "No worker has confirmed" in depute("tasks", "stop", "run").stderr

    assert "depute resume run" in depute("tasks", "prune", "run").stderr

    gate.open()
    cluster.worker()
    check_each_was_done_once(depute("resume", "run"), 1, project)


def test_a_worker_that_has_lost_the_store_holds_up_no_run(cluster, tmp_path):
    cluster.serve(lambda _: "Done.")
    cluster.run("reader", "Go", "--bg", "--queue", "unserved")
    mount = shutil.copytree(cluster.store, tmp_path / "mount")
    blind = cluster.worker("--store", str(mount))
    shutil.rmtree(mount)
    run = cluster.start("reader", "Go")
    wait_for(lambda: "for another try" in blind.stderr)

    cluster.worker()

    assert run.wait(200).stdout == "Done.\n"


def test_two_who_resume_at_once_share_one_sitting(cluster, sweep):
    gate = Gate(lambda _: "Done.", lambda _: True)
    cluster.serve(gate)
    cluster.worker()
    cluster.run(*sweep("reader", 2, "--bg"))
    depute("tasks", "stop", "run")

    both = [cluster.begin("resume", "run") for _ in range(2)]

    wait_for(lambda: all("is with the cluster" in each.stderr for each in both))
    gate.open()
    assert [len(receipts(each.wait())) for each in both] == [2, 2]
    assert len(list(cluster.store.glob("runs/run/charters/*.json"))) == 2


def test_an_item_whose_files_are_damaged_fails_and_says_so(cluster, sweep):
    gate = Gate(appending, lambda each: len(each.results) == 2)
    cluster.serve(gate)
    doomed = cluster.worker()
    run = cluster.start(*sweep("writer", 1))
    wait_for(lambda: gate.held)
    doomed.kill()
    next(cluster.store.glob("runs/run/parts/*/*/changes/steps/*.json")).write_bytes(b"")
    cluster.worker()

    (receipt,) = receipts(run.wait())

    assert (receipt["cause"], "is damaged" in receipt["error"]) == ("storage_error", True)


def test_a_check_is_run_again_once_the_worker_has_its_program(cluster, tmp_path, sweep):
    cluster.serve(appending)
    (tools := tmp_path / "tools").mkdir()
    cluster.worker(
        environ={"PATH": f"{tools}:{os.environ['PATH']}"}, settings=f'[sandbox]\nreadable = ["{tools}"]\n'
    )
    assert cluster.run(*sweep("writer", 1, "--until", "verify")).returncode == 1

    write(tools / "verify", "#!/bin/sh\n").chmod(0o755)

    assert depute("resume", "run").returncode == 0


def test_a_new_run_with_a_pruned_ones_name_has_nothing_of_it(cluster, project, sweep):
    server = cluster.serve(calling(("Read", {"file_path": "app.py"})))
    worker = cluster.worker()
    cluster.run(*sweep("reader", 2))
    depute("tasks", "prune", "run")
    write(project / "app.py", "LIMIT = 43\n")

    assert len(receipts(cluster.run(*sweep("reader", 1)))) == 1

    worker.signal(signal.SIGTERM)
    worker.wait()
    assert "LIMIT = 43" in server.requests[-1].results[0]
    assert len(list(cluster.store.glob("runs/run/purse/*"))) == 1


def test_a_row_of_failures_halts_a_sweep_across_its_pages_and_resuming_finishes_it(cluster, sweep):
    broken = set(range(997, 1100))
    server = cluster.serve(
        lambda each: Fail(400, "Broken") if int(each.prompts[0].split()[0]) in broken else "Done."
    )
    cluster.worker("--slots", "16")

    halted = cluster.run(*sweep("reader", 1100, "--concurrency", "8"))

    assert (halted.returncode, 1002 <= len(receipts(halted)) < 1030) == (1, True)
    failures = len(server.requests) - 997
    broken.clear()
    assert [each["status"] for each in receipts(depute("resume", "run"))] == ["completed"] * 1100
    assert len(server.requests) == 1100 + failures


def test_a_worker_is_killed_under_the_reducer(cluster, sweep):
    gate = Gate(
        lambda each: "Saw it" if each.prompts[0].isdigit() else "Sum",
        lambda each: "Saw it" in each.prompts[0],
    )
    server = cluster.serve(gate)
    doomed = cluster.worker()
    run = cluster.start(*sweep("reader", 3, "--reduce", "reader"))
    wait_for(lambda: gate.held)
    doomed.kill()
    gate.open()
    cluster.worker()

    assert (run.wait().returncode, receipts(run)[-1]["report"]) == (0, "Sum")
    assert len(server.requests) == 3 + 2


def test_the_last_worker_closes_a_run_that_ends_as_it_drains(cluster):
    gate = Gate(lambda _: "Done.", lambda _: True)
    cluster.serve(gate)
    worker, run = cluster.worker(), cluster.start("reader", "Go")
    wait_for(lambda: gate.held)
    worker.signal(signal.SIGTERM)
    wait_for(lambda: "Draining" in worker.stderr)

    gate.open()

    assert worker.wait().returncode == 0
    assert run.wait().stdout == "Done.\n"
