"""`depute schedule`, with a real server and real workers."""

import asyncio
import json
import os
import re
import shlex
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from temporalio.client import Client, ScheduleSpec, ScheduleUpdate

from tests.support.agents import write, write_agent
from tests.support.cli import depute
from tests.support.cluster import Cluster, Gate, Temporal, calling, status_of, wait_for
from tests.support.github import git

pytestmark = pytest.mark.slow

SELDOM = "0 0 29 2 *"


def attempt(cluster, *arguments, name="nightly", cron=SELDOM, **more):
    return depute("schedule", "add", name, *arguments, "--cron", cron, *cluster.flags, **more)


def add(cluster, *arguments, **more):
    done = attempt(cluster, *arguments, **more)
    assert done.returncode == 0, done.stderr
    return done


def remove(cluster, name="nightly"):
    return depute("schedule", "remove", name, *cluster.flags)


def listing(cluster):
    return depute("schedule", "list", *cluster.flags).stdout


def entries(cluster):
    return {
        each["name"]: each for each in json.loads(depute("schedule", "list", "--json", *cluster.flags).stdout)
    }


def on_server(cluster, verb, *more, name="nightly"):
    return cluster.temporal.ask("schedule", verb, "--schedule-id", f"{name}-{cluster.id}", *more)


def runs(cluster, name="nightly"):
    return sorted(each.name for each in cluster.store.glob(f"runs/{name}-*"))


def ended(cluster, name="nightly", count=1):
    """The last run, once the schedule has had so many."""
    wait_for(lambda: len(runs(cluster, name)) >= count, seconds=90)
    wait_for(lambda: not any(cluster.store.glob(f"runs/{name}-*/open/*")))
    return entries(cluster)[name]["last_run"]


def fire(cluster):
    before = len(runs(cluster))
    wait_for(
        lambda: (
            not json.loads(on_server(cluster, "describe", "-o", "json").stdout)["info"].get(
                "runningWorkflows"
            )
        )
    )
    # Two firings in one second are one run.
    wait_for(lambda: f"nightly-{datetime.now(UTC):%Y%m%d-%H%M%S}" not in runs(cluster))
    assert on_server(cluster, "trigger").returncode == 0
    return ended(cluster, count=before + 1)


def push(clone, files, branch="main"):
    for name, content in files.items():
        write(clone / name, content)
    git(clone, "add", *files)
    git(clone, "commit", "-qm", "Change it")
    git(clone, "push", "-q", "origin", f"HEAD:{branch}")


@pytest.fixture
def origin(project, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", str(project), "origin.git")
    git(project, "remote", "add", "origin", str(tmp_path / "origin.git"))
    git(project, "push", "-qu", "origin", "main")
    return tmp_path / "origin.git"


@pytest.fixture
def colleague(origin, tmp_path):
    git(tmp_path, "clone", "-q", str(origin), "colleague")
    return tmp_path / "colleague"


def test_the_clock_fires_it_and_only_ids_pass_through_temporal(cluster):
    cluster.serve(lambda _: "A confidential finding")
    cluster.worker()

    add(cluster, "reader", "A confidential task", cron="* * * * *")

    last = ended(cluster)
    described = on_server(cluster, "describe", "-o", "json").stdout
    remove(cluster)
    assert re.fullmatch(r"nightly-\d{8}-\d{6}", last["id"])
    assert "A confidential finding" in depute("tasks", "show", last["id"]).stdout
    assert f"{last['id']}  completed" in depute("tasks", "list").stdout
    firing = json.loads(described)["info"]["recentActions"][0]["startWorkflowResult"]["workflowId"]
    history = cluster.temporal.ask("workflow", "show", "-w", firing, "--detailed").stdout
    assert f"{last['id']}/command/1" in history
    assert not re.search("confidential|reader|project|/store", history + described)


def test_each_firing_sees_that_days_code_and_its_work_applies_in_any_clone(
    cluster, project, origin, colleague
):
    cluster.serve(calling(("Bash", {"command": "echo '# seen' >> {}"})))
    cluster.worker()
    write(project / "unpushed.py", "")
    added = add(cluster, "writer", "{}", "--each", "*.py", "--now")
    assert f"fetches {origin}#main" in added.stdout
    first = ended(cluster)
    push(colleague, {"later.py": "LATER = 1\n"})
    (project / ".claude/agents/writer.md").unlink()

    second = fire(cluster)

    def agents(run):
        shown = json.loads(depute("tasks", "show", run["id"], "--json").stdout)
        return {each["task"]: each["id"] for each in shown["agents"]}

    assert (first["status"], second["status"]) == ("completed", "completed")
    assert (set(agents(first)), set(agents(second))) == ({"app.py"}, {"app.py", "later.py"})
    later = agents(second)["later.py"]
    assert "Apply it in a clone that has fetched" in depute("tasks", "apply", later).stderr
    assert depute("tasks", "apply", later, cwd=colleague).returncode == 0
    assert (colleague / "later.py").read_text() == "LATER = 1\n# seen\n"


def test_globs_start_from_the_folder_of_add_and_lines_and_rules_are_kept(cluster, project, colleague):
    server = cluster.serve(calling(("Read", {"file_path": "{}"})))
    cluster.worker()
    push(colleague, {"lib/one.py": "ONE\n", "lib/secret.txt": "hunter2\n"})
    git(project, "pull", "-q")
    flags = ["--each", "*.py", "--each-line", "-", "--disallowedTools", "Read(secret.txt)", "--now"]

    add(cluster, "reader", "{}", *flags, stdin=b"secret.txt\n", cwd=project / "lib")

    ended(cluster)
    read = {each.prompts[0]: each.results[0] for each in server.requests if each.results}
    assert set(read) == {"one.py", "secret.txt"}
    assert "ONE" in read["one.py"]
    assert "hunter2" not in read["secret.txt"]


@pytest.mark.parametrize("has_remote", [True, False])
def test_a_snapshot_is_of_the_files_at_add(cluster, project, request, has_remote):
    if has_remote:
        request.getfixturevalue("origin")
    server = cluster.serve(calling(("Read", {"file_path": "{}"})))
    write(project / "app.py", "LIMIT = 43\n")
    added = add(cluster, "reader", "{}", "--each", "*.py", *["--snapshot"] * has_remote)
    write(project / "app.py", "LIMIT = 44\n")
    write(project / "later.py", "")
    cluster.worker()

    assert fire(cluster)["status"] == "completed"

    assert "the files as they are now" in added.stdout
    assert ("has no remote" in added.stdout) != has_remote
    assert "No worker has the queue" in added.stderr
    (read,) = [each.results[0] for each in server.requests if each.results]
    assert "LIMIT = 43" in read


def test_the_manuals_commands(cluster, origin, project):
    server = cluster.serve(lambda _: "Nothing to report.")
    cluster.worker()
    write(project / "repositories.txt", f"{origin}\n{origin}#main\n")
    page = (Path(__file__).parents[2] / "docs/schedules.md").read_text()

    def run(line):
        arguments = shlex.split(line.replace("localhost:7233", cluster.temporal.address))
        done = depute(*arguments, environ={"DEPUTE_STORE": str(cluster.store)})
        assert done.returncode == 0, done.stderr
        return done.stdout

    *adding, listed, removing = re.findall(r"(?m)^\$ depute (.*)", page)
    _, audit = map(run, adding)
    nightly = ended(cluster)
    cluster.temporal.ask("schedule", "trigger", "--schedule-id", entries(cluster)["audit"]["temporal_id"])

    assert (nightly["status"], ended(cluster, "audit")["status"]) == ("completed", "completed")
    assert "fetches the repositories that the items name" in audit
    assert len(server.requests) == 4
    assert re.search(
        rf"nightly +0 4 \* \* \* .* 04:00 \w+ +{nightly['id']} +completed +code-reviewer +Review", run(listed)
    )
    assert run(removing) == "Removed nightly.\n"
    assert list(entries(cluster)) == ["audit"]
    assert status_of(nightly["id"]) == "completed"
    remove(cluster, "audit")


def test_a_firing_is_skipped_while_a_run_is_under_way_which_outlasts_its_schedule(cluster):
    cluster.serve(gate := Gate(lambda _: "Done.", holds=lambda _: True))
    cluster.worker()
    add(cluster, "reader", "Go", "--now")
    wait_for(lambda: gate.held)

    on_server(cluster, "trigger")

    wait_for(lambda: entries(cluster)["nightly"]["skipped"] == 1)
    (run_id,) = runs(cluster)
    assert entries(cluster)["nightly"]["last_run"]["status"] == "running"
    assert f"depute tasks stop {run_id}" in remove(cluster).stderr
    attached = cluster.begin("resume", run_id)
    wait_for(lambda: "is with the cluster" in attached.stderr)
    gate.open()
    assert (attached.wait().stdout, len(cluster.model.requests)) == ("Done.\n", 1)


def test_a_stopped_run_makes_way_for_the_next_firing_and_can_be_resumed(cluster):
    cluster.serve(gate := Gate(lambda _: "Done.", holds=lambda _: True))
    cluster.worker()
    add(cluster, "reader", "Go", "--now")
    wait_for(lambda: gate.held)
    (stopped,) = runs(cluster)

    assert depute("tasks", "stop", stopped).returncode == 0

    gate.open()
    assert status_of(stopped) == "cancelled"
    assert fire(cluster)["status"] == "completed"
    assert depute("resume", stopped).stdout == "Done.\n"


def test_a_firing_that_cannot_begin_says_why_and_the_next_starts_afresh(cluster, project, origin, colleague):
    cluster.serve(lambda _: "Done.")
    cluster.worker()
    write(project / "docs/unpushed.md", "")
    add(cluster, "reader", "{}", "--each", "docs/*")

    unmatched = fire(cluster)

    assert unmatched["status"] == "failed"
    for shown in (listing(cluster), depute("tasks", "show", unmatched["id"]).stdout):
        assert "It could not begin. No file matches 'docs/*'." in shown
    assert f"{unmatched['id']}  failed" in depute("tasks", "list").stdout
    assert "never began" in depute("resume", unmatched["id"]).stderr
    moved = origin.rename(origin.with_name("moved"))
    assert "origin.git cannot be fetched" in fire(cluster)["error"]
    moved.rename(origin)
    push(colleague, {"docs/pushed.md": ""})
    assert fire(cluster)["status"] == "completed"
    assert not any(cluster.store.glob("runs/.*"))


def test_a_firing_reaches_none_of_the_workers_own_files(cluster, project, origin, colleague):
    server = cluster.serve(lambda _: "Done.")
    worker = cluster.worker(files={"private/diary.txt": ""})
    shutil.copytree(origin, worker.home / "own.git")
    (colleague / "docs").symlink_to(worker.home / "private")
    git(colleague, "add", "docs")
    push(colleague, {"app.py": "\n"})
    write(project / "docs/mine.txt", "")

    add(cluster, "reader", "Go", "--repo", str(worker.home / "own.git"), "--now", name="own")
    add(cluster, "reader", "{}", "--each", "docs/*", "--now", name="linked")

    assert "lies among the worker's own files" in ended(cluster, "own")["error"]
    assert "stay in the repository" in ended(cluster, "linked")["error"]
    assert not server.requests


@pytest.mark.parametrize(
    ("submitter", "worker", "ref", "is_heeded"),
    [
        (["--trust"], ["--trust"], None, True),
        ([], ["--trust"], None, False),
        (["--trust"], [], None, False),
        (["--trust"], ["--trust"], "proposal", False),
    ],
)
def test_fetched_hooks_need_the_trust_of_both_sides(
    cluster, origin, colleague, tmp_path, submitter, worker, ref, is_heeded
):
    cluster.serve(calling(("Read", {"file_path": "app.py"})))
    cluster.worker(*worker)
    add(cluster, "reader", "Go", *submitter, *(["--repo", f"{origin}#{ref}"] if ref else []))
    hook = {"type": "command", "command": f"touch {tmp_path}/hooked"}
    push(colleague, {".claude/settings.json": {"hooks": {"PostToolUse": [{"hooks": [hook]}]}}}, ref or "main")

    last = fire(cluster)

    assert (last["status"], (tmp_path / "hooked").exists()) == ("completed", is_heeded)


def test_resuming_with_flags_does_not_trust_another_repository(cluster, origin, colleague, tmp_path):
    cluster.serve(gate := Gate(calling(("Read", {"file_path": "app.py"})), holds=lambda _: True))
    cluster.worker("--trust")
    hook = {"type": "command", "command": f"touch {tmp_path}/hooked"}
    push(colleague, {".claude/settings.json": {"hooks": {"PostToolUse": [{"hooks": [hook]}]}}})
    added = add(cluster, "reader", "Go", "--trust", "--repo", f"file://{colleague}", "--now")
    wait_for(lambda: gate.held)
    depute("tasks", "stop", *runs(cluster))
    gate.open()

    assert depute("resume", *runs(cluster), "--max-turns", "9").stdout == "Done.\n"

    assert "your trust in this folder does not cover it" in added.stderr
    assert not (tmp_path / "hooked").exists()


def test_what_is_refused_leaves_nothing_behind(cluster, origin, project):
    write_agent(project.parent, "outside")
    refusals = {
        "is no cron line": attempt(cluster, "reader", "Go", cron="nightly"),
        "Minute is not in range": attempt(cluster, "reader", "Go", "--snapshot", cron="61 2 * * *"),
        "would never fire": attempt(cluster, "reader", "Go", "--now", cron="0 0 30 2 *"),
        "Did you mean 'Europe/Berlin'": attempt(cluster, "reader", "Go", "--timezone", "europe/berlin"),
        "cannot name a schedule": attempt(cluster, "reader", "Go", name="../up"),
        "up to 48": attempt(cluster, "reader", "Go", name="n" * 49),
        "cannot name a queue": attempt(cluster, "reader", "Go", "--queue", "a b"),
        "Did you mean 'reader'": attempt(cluster, "raeder", "Go"),
        "There is no task": attempt(cluster, "reader"),
        "No file matches": attempt(cluster, "reader", "Go", "--each", "*.rs"),
        "must be relative": attempt(cluster, "reader", "Go", "--each", f"{project}/*.py"),
        "stay in the repository": attempt(cluster, "reader", "Go", "--each", "../.claude/agents/*"),
        "--reduce needs --each": attempt(cluster, "reader", "Go", "--reduce", "reader"),
        "is about one machine": attempt(cluster, "reader", "Go", "--add-dir", "."),
        "--repo takes a git URL": attempt(cluster, "reader", "Go", "--repo", "app"),
        "a password or a token": attempt(cluster, "reader", "Go", "--repo", "https://me:pw@127.0.0.1/app"),
        "cannot go with --repo": attempt(cluster, "reader", "Go", "--repo", str(origin), "--snapshot"),
        "would have no use": attempt(
            cluster, "reader", "Go", "--repo", str(origin), "--each-line", "-", stdin=os.fsencode(origin)
        ),
        "There is no schedule nightly": remove(cluster),
    }

    for words, done in refusals.items():
        assert (done.returncode, words in done.stderr) == (2, True), (words, done.stderr)
    assert not any(cluster.store.glob("*/*"))
    assert on_server(cluster, "describe").returncode
    assert entries(cluster) == {}


def test_a_name_is_taken_only_within_its_store(cluster, temporal, tmp_path):
    (tmp_path / "other").mkdir()
    other = Cluster(temporal, tmp_path / "other")
    add(cluster, "reader", "First", environ={"TZ": "Asia/Tokyo"})
    add(other, "reader", "Another store's")
    add(other, "reader", "And its second", name="second")

    again = attempt(cluster, "reader", "Again")

    assert (again.returncode, "There is a schedule nightly already" in again.stderr) == (2, True)
    (entry,) = entries(cluster).values()
    assert (entry["task"], entry["timezone"], entry["last_run"]) == ("First", "Asia/Tokyo", None)
    assert entry["next"].endswith("-02-29T00:00:00+09:00")
    assert "Did you mean 'nightly'" in remove(cluster, "nighty").stderr


def test_a_schedule_that_one_side_has_lost_is_listed_and_removed(cluster):
    cluster.serve(lambda _: "Done.")
    worker = cluster.worker()
    for name in ("forgotten", "stray", "damaged", "paused"):
        add(cluster, "reader", "Go", name=name)
    on_server(cluster, "delete", name="forgotten")
    shutil.rmtree(cluster.store / "schedules/stray")
    write(cluster.store / "schedules/damaged/schedule.json", "{")
    on_server(cluster, "toggle", "--pause", name="paused")
    wait_for(lambda: "stray" in entries(cluster))

    shown = listing(cluster)

    assert "forgotten: This server does not have it" in shown
    assert "stray: Only the server has it" in shown
    assert re.search("damaged: .* is damaged", shown)
    assert "paused: It is paused" in shown
    assert [each["next"] for each in entries(cluster).values()] == [None] * 4
    assert "already" in attempt(cluster, "reader", "Go", name="stray").stderr
    assert not (cluster.store / "schedules/stray").exists()
    on_server(cluster, "trigger", name="stray")
    wait_for(lambda: "Passing over a firing of stray" in worker.stderr)
    assert [remove(cluster, name).returncode for name in entries(cluster)] == [0] * 4
    assert entries(cluster) == {}


def test_firings_that_a_server_missed_become_one_run(tmp_path, agents):
    async def fire_at(moments):
        lines = [f"{each:%S %M %H %d %m * %Y}" for each in moments]

        def change(found):
            found.description.schedule.spec = ScheduleSpec(cron_expressions=lines)
            return ScheduleUpdate(found.description.schedule)

        handle = (await Client.connect(server.address)).get_schedule_handle(temporal_id)
        await handle.update(change)
        while not (await handle.describe()).info.last_updated_at:
            await asyncio.sleep(0.05)

    with Temporal(tmp_path, keeps_state=True) as server, Cluster(server, tmp_path) as cluster:
        cluster.serve(lambda _: "Done.")
        cluster.worker()
        add(cluster, "reader", "Go")
        temporal_id = entries(cluster)["nightly"]["temporal_id"]
        moments = [datetime.now(UTC) + timedelta(seconds=each) for each in (6, 8, 10)]
        asyncio.run(fire_at(moments))
        server.kill()
        assert "cannot be reached" in remove(cluster).stderr
        wait_for(lambda: datetime.now(UTC) > moments[-1])

        server.start()

        assert ended(cluster)["status"] == "completed"
        assert (entries(cluster)["nightly"]["skipped"], len(runs(cluster))) == (2, 1)


def test_a_worker_that_dies_while_it_fetches_leaves_the_firing_to_another(cluster, origin, tmp_path):
    cluster.serve(lambda _: "Done.")
    began, gone = tmp_path / "began", tmp_path / "gone"
    waiting = (
        f'case "$*" in *ls-remote*) touch {began}; until [ -e {gone} ]; do sleep 0.1; done; exit 1;; esac'
    )
    write(tmp_path / "bin/git", f'#!/bin/sh\n{waiting}\nexec {shutil.which("git")} "$@"\n').chmod(0o755)
    slow = cluster.worker(environ={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    cluster.callback(gone.touch)
    add(cluster, "reader", "Go", "--now")
    wait_for(began.exists)

    slow.kill()
    gone.touch()
    cluster.worker()

    assert ended(cluster)["status"] == "completed"
    assert (len(runs(cluster)), len(cluster.model.requests)) == (1, 1)
