"""`depute run --cluster`, when nothing goes wrong."""

import json
import re
import subprocess

import pytest

from tests.support.agents import write, write_agent
from tests.support.cli import depute
from tests.support.cluster import calling, lines, receipts, status_of
from tests.support.github import git
from tests.support.servers import Call, Fail, Say

pytestmark = pytest.mark.slow


def test_an_agent_reads_the_submitters_uncommitted_files_with_a_key_that_only_the_worker_has(
    cluster, project
):
    write(project / "app.py", "LIMIT = 43\n")
    write(project / "new.txt", "untracked\n")
    reading = calling(
        ("Read", {"file_path": "app.py"}), ("Bash", {"command": "cat new.txt"}), then="It is 43, app.py:1"
    )
    server = cluster.serve(reading)
    cluster.worker()

    done = cluster.run("reader", "What is the limit?", "--session-id", "first")

    assert (done.returncode, done.stdout) == (0, "It is 43, app.py:1\n"), done.stderr
    assert "LIMIT = 43" in server.requests[-1].results[0]
    assert "untracked" in server.requests[-1].results[1]
    assert "Read app.py" in done.stderr
    assert "unverified" not in done.stderr
    assert re.match(r"first  completed .*\n  \w+  completed +reader", depute("tasks", "list").stdout)
    assert "It is 43" in depute("tasks", "show", "first").stdout
    assert "LIMIT = 43" in depute("tasks", "logs", "first").stdout
    stored = b"".join(each.read_bytes() for each in cluster.store.rglob("*") if each.is_file())
    assert b"worker-key-number" not in stored


def test_only_ids_pass_through_temporal(cluster):
    cluster.serve(lambda _: "A confidential finding")
    cluster.worker()
    cluster.run(
        "reader",
        "A confidential task on {}",
        "--each-line",
        "-",
        "--session-id",
        "ids",
        stdin=b"confidential\n",
    )

    shown = cluster.temporal.ask("workflow", "show", "-w", f"{cluster.id}/ids/command/1", "--detailed").stdout

    assert "perform" in shown
    assert "command" in shown
    assert not re.search("confidential|reader|project|/store", shown)


def test_a_sweep_is_reduced(cluster):
    def script(request):
        found = re.findall(r"Saw (\d+)", request.prompts[0])
        return f"Sum {sum(map(int, found))}" if found else f"Saw {request.prompts[0]}"

    cluster.serve(script)
    cluster.worker(), cluster.worker()

    done = cluster.run(
        "reader",
        "{}",
        "--each-line",
        "-",
        "--reduce",
        "reader",
        "--session-id",
        "sum",
        stdin=lines(20).encode(),
    )

    assert (done.returncode, done.stdout) == (0, "Sum 190\n"), done.stderr
    assert "completed: 21 agents" in done.stderr
    assert depute("tasks", "show", "sum").stdout.endswith("\nSum 190\n")
    again = depute("resume", "sum")
    assert (again.stdout, len(cluster.model.requests)) == ("Sum 190\n", 21)


def test_a_writers_work_is_applied_and_undone_and_its_commits_are_fetched(cluster, project):
    commit = "echo two >> app.py && git -c user.name=A -c user.email=a@example.com commit -qam 'Add two'"
    cluster.serve(
        calling(("Write", {"file_path": "made.txt", "content": "one\n"}), ("Bash", {"command": commit}))
    )
    cluster.worker()
    before = (project / "app.py").read_text()

    (receipt,) = json.loads(cluster.run("writer", "Write", "--output-format", "json").stdout)["agents"]

    assert receipt["changed_files"] == ["app.py", "made.txt"]
    assert not (project / "made.txt").exists()
    assert "+two" in depute("tasks", "show", receipt["id"], "--diff").stdout
    assert "neither applied" in depute("tasks", "prune", depute("tasks", "list").stdout.split()[0]).stderr
    write(project / "app.py", f"# mine\n{before}")
    assert depute(*receipt["apply_command"].split()[1:]).returncode == 0
    assert (project / "app.py").read_text() == f"# mine\n{before}two\n"
    assert (project / "made.txt").read_text() == "one\n"
    assert depute("tasks", "undo", receipt["id"]).returncode == 0
    assert (project / "app.py").read_text() == f"# mine\n{before}"
    branch, bundle = receipt["branch"].split(" in ")
    git(project, "fetch", bundle, f"{branch}:fetched")
    assert "Add two" in subprocess.check_output(["git", "log", "fetched"], text=True)


def test_a_writer_is_sent_back_until_a_check_and_a_judge_pass(cluster, project):
    def script(request):
        if request.prompts[0].startswith("Judge"):
            return json.dumps(
                {"reasons": "", "passed": "+first" in request.prompts[0] and "+second" in request.prompts[0]}
            )
        if len(request.results) == len(request.prompts):
            return "Done."
        name = ["first", "second"][len(request.results)]
        return Say(calls=[Call("Write", {"file_path": name, "content": f"{name}\n"})])

    cluster.serve(script)
    cluster.worker()

    done = cluster.run("writer", "Write", "--until", "test -f second", "--judge", "reader")

    assert done.returncode == 0, done.stderr
    depute("tasks", "apply", re.search(r"tasks apply (\w+)", done.stderr)[1])
    assert [(project / name).read_text() for name in ("first", "second")] == ["first\n", "second\n"]


def test_subagents_run_on_their_parents_worker_and_are_listed(cluster, project, home):
    write_agent(project, "lead", "tools: Agent(personal)")
    write_agent(home, "personal", "tools: Read", "You are the submitter's own.")

    def script(request):
        if "submitter's own" in request.system:
            return "From the child."
        call = Call("Agent", {"subagent_type": "personal", "description": "Look", "prompt": "Look"})
        return request.results[0] if request.results else Say(calls=[call])

    cluster.serve(script)
    cluster.worker()

    done = cluster.run("lead", "Delegate", "--output-format", "stream-json")

    *events, result = receipts(done)
    assert "From the child." in result["result"]
    assert [each["agent"] for each in result["agents"]] == ["lead", "personal"]
    assert {"init", "task_started"} <= {each.get("subtype") for each in events}
    assert "    " + result["agents"][1]["id"] in depute("tasks", "list").stdout


def test_items_name_repositories_and_refs(cluster, project, tmp_path, monkeypatch):
    origin = tmp_path / "origin.git"
    write_agent(project, "general-purpose", "tools: Read", "The repository's own.")
    git(project, "checkout", "-qb", "next")
    write(project / "app.py", "LIMIT = 99\n")
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Raise it")
    git(project, "checkout", "-q", "main")
    git(tmp_path, "clone", "-q", "--bare", str(project), str(origin))
    server = cluster.serve(calling(("Bash", {"command": "head -1 app.py > first"})))
    cluster.worker()
    items = f"{origin}\nfile://{origin}#next\n{tmp_path}/missing.git\n"
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)

    done = cluster.run(
        "general-purpose", "Go", "--each-line", "-", "--output-format", "json", stdin=items.encode()
    )

    main, following, missing = sorted(receipts(done), key=lambda each: each["index"])
    assert done.returncode == 1
    assert "cannot be fetched" in missing["error"]
    assert not any("repository's own" in each.system for each in server.requests)
    assert "+LIMIT = 42" in depute("tasks", "show", main["id"], "--diff").stdout
    assert f"on file://{origin}. Apply it in a clone" in depute("tasks", "apply", following["id"]).stderr
    monkeypatch.chdir(project)
    assert depute("tasks", "apply", following["id"]).returncode == 0
    assert (project / "first").read_text() == "LIMIT = 99\n"


def test_a_heading_among_repositories_is_pointed_out(cluster, tmp_path):
    items = f"repository,ref\n{tmp_path}/one.git,main\n".encode()

    done = cluster.run("reader", "Go", "--each-line", "-", "--bg", stdin=items)

    assert "No repository is named by 1 of the 2 items, such as 'repository,ref'" in done.stderr


def test_a_run_waits_for_a_worker_and_is_seen_from_another_machine(cluster, tmp_path):
    cluster.serve(lambda _: "Late, but done.")

    done = cluster.run("reader", "Go", "--bg")

    run_id = done.stdout.strip()
    assert "No worker has the queue" in done.stderr
    assert status_of(run_id) == "running"
    cluster.worker()
    (other := tmp_path / "other").mkdir()
    attached = depute(
        "resume", run_id, "--store", str(cluster.store), environ={"HOME": str(other)}, cwd=other
    )
    assert (attached.returncode, attached.stdout) == (0, "Late, but done.\n")


def test_a_sweep_of_more_than_a_page_keeps_to_its_concurrency(cluster):
    server = cluster.serve(lambda request: f"Saw {request.prompts[0]}")
    cluster.worker("--slots", "32"), cluster.worker("--slots", "32")
    sweep = ["reader", "{}", "--each-line", "-", "--concurrency", "20", "--output-format", "json"]

    done = cluster.run(*sweep, "--session-id", "pages", stdin=lines(1100).encode())

    assert sorted(each["index"] for each in receipts(done)) == list(range(1100))
    assert len(server.requests) == 1100
    assert server.peak <= 20
    assert (
        "COMPLETED"
        in cluster.temporal.ask("workflow", "describe", "-w", f"{cluster.id}/pages/command/1/1000").stdout
    )


def test_a_file_above_the_working_folder_is_named_from_there(cluster, project, monkeypatch):
    write(project / "src/a.py", "")
    cluster.serve(calling(("Bash", {"command": "echo more >> ../app.py"})))
    cluster.worker()
    monkeypatch.chdir(project / "src")

    (receipt,) = json.loads(cluster.run("writer", "Go", "--output-format", "json").stdout)["agents"]

    assert receipt["changed_files"] == ["../app.py"]


def test_a_colleague_sees_and_applies_a_sweeps_work(cluster, project, tmp_path, monkeypatch, sweep):
    cluster.serve(calling(("Bash", {"command": "echo made {} > file-{}"})))
    cluster.worker()
    first = min(receipts(cluster.run(*sweep("writer", 2))), key=lambda each: each["index"])
    (tmp_path / "theirs").mkdir()
    theirs = {"HOME": str(tmp_path / "theirs"), "DEPUTE_STORE": str(cluster.store)}
    clone = project.rename(tmp_path / "clone")
    git(tmp_path, "init", "-q", "project")
    monkeypatch.chdir(tmp_path / "theirs")

    patch = depute("tasks", "show", "run", "--diff", environ=theirs).stdout

    assert all(each in patch for each in ("+made 0", "+made 1", f"depute tasks apply {first['id']}"))
    assert "Apply it in a clone" in depute("tasks", "apply", first["id"], environ=theirs).stderr
    monkeypatch.chdir(clone)
    assert depute("tasks", "apply", first["id"], environ=theirs).returncode == 0
    assert (clone / "file-0").read_text() == "made 0\n"
    listed = depute("tasks", "list", "--all", "--json", environ={"DEPUTE_STORE": "../store"}).stdout
    assert len(json.loads(listed)) == 1


def test_the_advice_on_a_conflict_works(cluster, project):
    cluster.serve(calling(("Bash", {"command": "sed -i s/42/43/ app.py"})))
    cluster.worker()
    cluster.run("writer", "Go", "--session-id", "run")
    write(project / "app.py", "LIMIT = 44\n")
    git(project, "commit", "-qam", "Mine")

    (advice,) = re.findall("`depute (.*)`", depute("tasks", "apply", "run").stderr)

    assert "+LIMIT = 43" in depute(*advice.split()).stdout


def test_a_run_whose_only_agent_failed_has_failed(cluster):
    cluster.serve(lambda _: Fail(400))
    cluster.worker()

    assert cluster.run("reader", "Go", "--session-id", "run").returncode == 1
    assert status_of("run") == "failed"
