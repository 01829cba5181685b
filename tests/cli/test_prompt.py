"""`depute -p`, in a process of its own, against servers that refuse what the real ones do."""

import json
import os
import resource
import subprocess
import time

import pytest

from depute.core.model import Usage
from tests.support.agents import write, write_agent
from tests.support.cli import COMMAND, depute, json_lines
from tests.support.servers import KEY, Call, Fail, ModelServer, Raw, Say
from tests.support.streams import events, frame
from tests.support.trees import hand_on_wire as hand
from tests.support.trees import on_wire

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

READ = Call("Read", {"file_path": "app.py"})
TREE = {
    "main": [Say("Asking.", [hand("sub", "Explore", description="Find it")], thinking="Hm."), "It is 42."],
    "sub": [Say("Reading.", [READ]), "42, at app.py:1."],
}


def ask(parts, *arguments, environ=None, **more):
    with ModelServer(parts if callable(parts) else on_wire(parts)) as server:
        done = depute(*arguments, environ=server.environ() | (environ or {}), **more)
    assert server.refusals == []
    return done, server


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["-p", "main"], b""),
        (["main", "--print"], b""),
        (["--model", "sonnet", "-p", "--allowedTools", "Read", "Bash(git diff:*)", "main", "--verbose"], b""),
        (["-p"], b"main\r\n"),
    ],
)
def test_the_answer_alone_goes_to_stdout(arguments, stdin):
    done, _ = ask(TREE, *arguments, stdin=stdin)
    assert (done.returncode, done.stdout) == (0, "It is 42.\n")
    assert "completed: 2 turns, 1 subagent" in done.stderr


@pytest.mark.parametrize(
    "flags", ["--disallowedTools Edit Write Task", "--disallowed-tools=Edit Wirte Agent"]
)
def test_a_list_of_denials_runs_on_over_spaces(flags):
    _, server = ask({"main": ["Done."]}, "-p", *flags.split(), stdin=b"main")
    assert server.requests[0].tools == ["Read", "Grep", "Glob", "Bash", "WebFetch", "WebSearch", "TaskStop"]


def test_the_result_sums_the_tree():
    (result,) = json_lines(ask(TREE, "-p", "main", "--output-format", "json")[0])
    main, child = result["agents"]
    assert (result["subtype"], result["result"], result["stop_reason"]) == (
        "success",
        "It is 42.",
        "end_turn",
    )
    assert (child["parent"], child["citations"]) == (main["id"], [{"ref": "app.py:1", "verdict": "verified"}])
    assert result["total_cost_usd"] == pytest.approx(main["cost_usd"] + child["cost_usd"])
    assert result["usage"]["output_tokens"] == sum(each["usage"]["output_tokens"] for each in (main, child))
    assert list(result["modelUsage"]) == ["claude-sonnet-5-5", "claude-haiku-5-5"]


def test_the_stream():
    lines = json_lines(ask(TREE, "-p", "main", "--output-format", "stream-json", "--verbose")[0])
    assert [line.get("subtype", line["type"]) for line in lines] == [
        *("init", "assistant", "task_started", "assistant", "task_progress", "user"),
        *("task_notification", "user", "assistant", "success"),
    ]
    init, asking, started, reading, _, _, ended, answered, _, _ = lines
    call_id = asking["message"]["content"][1]["id"]
    assert ("Explore" in init["agents"], asking["parent_tool_use_id"]) == (True, None)
    assert (started["tool_use_id"], started["prompt"], started["spawn_depth"]) == (call_id, "sub", 1)
    assert (reading["parent_tool_use_id"], len(reading["message"]["content"])) == (call_id, 1)
    assert (ended["status"], ended["summary"]) == ("completed", "42, at app.py:1.")
    assert answered["tool_use_result"]["agentId"] == started["task_id"]
    assert len({line["session_id"] for line in lines}) == 1


def test_text_can_be_streamed_and_forwarded():
    flags = ["--output-format", "stream-json", "--include-partial-messages", "--forward-subagent-text"]
    lines = json_lines(ask(TREE, "-p", "main", *flags)[0])
    deltas = [
        line["event"].get("delta", {}).get("text", "") for line in lines if line["type"] == "stream_event"
    ]
    assert "".join(deltas) == "Asking.Reading.42, at app.py:1.It is 42."


def test_streamed_input_gets_a_result_for_each_message():
    messages = ["main", [{"type": "text", "text": "More."}]]
    stdin = "".join(json.dumps({"type": "user", "message": {"content": each}}) + "\n\n" for each in messages)
    flags = ["--input-format", "stream-json", "--output-format", "stream-json"]
    done, _ = ask({"main": ["One.", "Two."]}, "-p", *flags, stdin=stdin.encode() + b"{oops\n")
    assert [line["result"] for line in json_lines(done) if line["type"] == "result"] == ["One.", "Two."]
    assert (done.returncode, "Line 5 of the input" in done.stderr) == (2, True)


def test_prompts_can_be_replaced_and_added_to(project):
    flags = [
        "--system-prompt",
        "Mine.",
        "--append-system-prompt-file",
        write(project / "more.md", "More.\r\n"),
    ]
    _, server = ask(TREE, "-p", "main", *flags, "--append-subagent-system-prompt", "For children.")
    main, child = (request.system for request in server.requests[:2])
    assert main.startswith("Mine.\n\nMore.\n\n# Agents")
    assert ("For children." in child, "For children." in main, "More." in child) == (True, False, False)


@pytest.mark.parametrize(
    ("flags", "found"),
    [([], ["theirs", "ours"]), (["--bare"], []), (["--setting-sources", "user,local"], ["theirs"])],
)
def test_sources_can_be_left_out(project, home, flags, found):
    for name, folder in (("theirs", home), ("ours", project)):
        write_agent(folder, name)
        write(folder / ".claude/CLAUDE.md", f"Rule of {name}.")
    system = ask({"main": ["Done."]}, "-p", "main", *flags)[1].requests[0].system
    assert [name for name in ("theirs", "ours") if f"- {name}:" in system] == found
    assert [name for name in ("theirs", "ours") if f"Rule of {name}" in system] == found


def test_a_conversation_goes_on_with_its_signed_thinking_and_its_model(home):
    parts = {"main": [Say("One.", thinking="Hm."), Say("Two.", thinking="Ah."), "Three."]}
    assert ask(parts, "-p", "main", "--session-id", "mine", "--model", "opus")[0].stdout == "One.\n"
    assert ask(parts, "-p", "-c", "More.")[0].stdout == "Two.\n"
    done, server = ask(parts, "-p", "More.", "--resume", "mine", "--fork-session", "--no-session-persistence")
    assert (done.stdout, server.requests[0].model) == ("Three.\n", "claude-opus-5-5")
    assert [each.name for each in (home / ".local/state/depute/runs").iterdir()] == ["mine"]
    assert "already" in ask(parts, "-p", "main", "--session-id", "mine")[0].stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p"], "prompt is empty"),
        (["Fix the bug"], "add -p"),
        (["--continue"], "add -p"),
        (["-p", "main", "--worktree"], "--worktree. Use `depute -p --isolation worktree`"),
        (["-p", "main", "--permission-prompt-tool", "x"], "--permission-prompt-tool"),
        (["-p", "main", "--continue"], "no conversation to continue"),
        (["-p", "main", "--resume", "../.."], "no run or agent"),
        (["-p", "main", "--resume", ""], "no run or agent"),
        (["-p", "main", "--agent", ""], "no agent ''"),
        (["-p", "main", "--json-schema", ""], "is empty"),
        (["-p", "--input-format", "stream-json", "--output-format", "stream-json"], "no message"),
        (["-p", "main", "--session-id", "../x"], "cannot be a session's id"),
        (["-p", "main", "--fork-session"], "needs --continue"),
        (["-p", "main", "--include-partial-messages"], "needs --output-format stream-json"),
        (["-p", "main", "--disallowedTools", "Edit", "scribble"], "extra argument"),
        (["-p", "main", "--dangerously-skip-permissions", "--permission-mode", "plan"], "contradicts"),
        (["-p", "main", "--fallback-model", "sonet"], "Did you mean"),
        (["-p", "main", "--agent", "nobody", "--bg"], "no agent 'nobody'"),
        (["-p", "main", "--setting-sources", "usr"], "one of user"),
        (["resume"], "no interrupted run"),
    ],
)
def test_wrong_usage_exits_2_and_sends_nothing(arguments, message):
    done, server = ask({}, *arguments)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert message in done.stderr


def test_the_order_of_models(project):
    write_agent(project, "silent")
    write_agent(project, "chooses", "model: opus")
    calls = [hand("sub 1", "chooses", model="haiku"), hand("sub 2", "chooses"), hand("sub 3", "silent")]
    parts = {"main": [Say(calls=calls), "Done."], "sub": ["Hi."]}
    for variable, silents in (("fable", "claude-fable-5-2"), ("", "claude-sonnet-5-5")):
        _, server = ask(parts, "-p", "main", environ={"CLAUDE_CODE_SUBAGENT_MODEL": variable})
        models = {request.prompts[0]: request.model for request in server.requests}
        assert [models[f"sub {n}"] for n in (1, 2, 3)] == ["claude-haiku-5-5", "claude-opus-5-5", silents]


def test_a_child_on_another_server_and_its_own_children_reach_that_one_alone(home):
    write_agent(home, "private", "tools: Agent\nmodel: other:small")
    with ModelServer([hand("leaf", "Explore"), "Leaf.", "Hi."]) as other:
        provider = f'[providers.other]\nprotocol = "chat"\nbase_url = "{other.url}/v1"'
        write(home / ".config/depute/config.toml", provider)
        done, first = ask({"main": [hand("sub", "private"), "Done."]}, "-p", "main")
    assert (len(first.requests), [each.model for each in other.requests]) == (2, ["small"] * 3)
    assert KEY not in repr(other.requests)
    assert done.stderr.count("has no known price") == 1


def test_a_silent_stream_fails_one_child_and_the_exit_status_is_the_main_agents(home):
    write(home / ".config/depute/config.toml", "[limits]\nstall_seconds = 0.2\nretry_seconds = 0.5")
    parts = {"main": [Say(calls=[hand("mute"), hand("sub")]), "Done."], "sub": ["Sibling."]}
    done, server = ask(parts | {"mute": [Say("word " * 40, fault="stall")]}, "-p", "main")
    mute, sibling = server.requests[-1].results
    assert (done.returncode, "failed (model_error)" in mute, "Sibling." in sibling) == (0, True, True)
    assert "failed (model_error): general-purpose" in done.stderr


def test_a_child_whose_file_names_another_server_reaches_it_alone_and_without_the_key(home):
    write_agent(home, "far", "tools: Read\nmodel: other:small")
    with ModelServer([READ, "From afar."]) as other:
        provider = f'[providers.other]\nprotocol = "anthropic"\nbase_url = "{other.url}"'
        write(home / ".config/depute/config.toml", provider)
        _, first = ask({"main": [hand("sub", "far"), "Done."]}, "-p", "main")
    tasks = [[each.prompts[0] for each in server.requests] for server in (first, other)]
    assert tasks == [["main"] * 2, ["sub"] * 2]
    assert [KEY in repr(server.requests) for server in (first, other)] == [True, False]
    assert "From afar." in first.requests[-1].results[0]


def test_a_child_with_a_small_window_reads_several_times_as_much(project, home):
    write(project / "big.txt", "".join(f"line {number} of the big file\n" for number in range(9000)))
    write_agent(home, "reader", "tools: Read\nmodel: other:small")
    pages = iter(range(20))

    def read_on(request):
        page = next(pages, None) if request.tools else None
        return "Read." if page is None else Call("Read", {"file_path": "big.txt", "offset": page * 300 + 1})

    with ModelServer(read_on, window=8000) as other:
        provider = f'[providers.other]\nprotocol = "chat"\nbase_url = "{other.url}/v1"'
        write(home / ".config/depute/config.toml", f'{provider}\n[models."other:small"]\nwindow = 8000')
        done, _ = ask({"main": [hand("sub", "reader"), "Done."]}, "-p", "main", "--output-format", "json")
    child = json_lines(done)[0]["agents"][1]
    assert (child["status"], other.refusals, child["tokens_read"] > 24_000) == ("completed", [], True)


def test_the_fallback_model_goes_on_from_the_same_step(home):
    write(home / ".config/depute/config.toml", "[limits]\nretry_seconds = 0")

    def script(request):
        return READ if not request.results else "Done." if "haiku" in request.model else Fail(529)

    done, _ = ask(script, "-p", "main", "--fallback-model", "haiku", "--output-format", "json")
    (result,) = json_lines(done)
    assert (result["result"], result["num_turns"], len(result["modelUsage"])) == ("Done.", 2, 2)


def test_the_first_sibling_warms_the_cache(project):
    write_agent(project, "learned", "tools: Read", "Much to know. " * 1500)
    readable_from = []

    def script(request):
        if request.prompts[0] == "main":
            return "Done." if request.results else Say(calls=[hand("sub", "learned")] * 20)
        is_warm = bool(readable_from) and time.monotonic() >= readable_from[0]
        readable_from.append(time.monotonic() + 0.2)
        usage = Usage(10, 5, cache_read_input_tokens=5000) if is_warm else Usage(10, 5, 0, 5000)
        # The headers come at once, and the entry is readable only from the first event.
        return Raw([b": accepted\n\n", 0.25, *map(frame, events(Say("Hi.", usage=usage), request))])

    (result,) = json_lines(ask(script, "-p", "main", "--output-format", "json")[0])
    assert sum(each["usage"]["cache_creation_input_tokens"] for each in result["agents"][1:]) == 5000


@pytest.mark.slow
def test_a_thousand_children_finish_under_the_default_limit_on_open_files(project):
    write_agent(project, "worker", "tools: Read, Grep")
    looks = Say(calls=[READ, Call("Grep", {"pattern": "LIMIT"})])
    parts = {"main": [Say(calls=[hand("sub", "worker")] * 1000, piece=500), "Done."], "sub": [looks, "Hi."]}

    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    done, server = ask(parts, "-p", "main", "--output-format", "json", preexec_fn=limit_files)
    assert [each["status"] for each in json_lines(done)[0]["agents"]] == ["completed"] * 1001
    assert {request.results[1] for request in server.requests if len(request.results) == 2} == {"app.py"}


def test_a_run_goes_on_in_its_own_folder_and_says_so(project):
    parts = {"main": ["One.", "Two."], "Your": ["Moved."]}
    ask(parts, "-p", "main", "--session-id", "mine")
    (other := project.with_name("other")).mkdir()
    assert f"This run works in {project}." in ask(parts, "-p", "More.", "-r", "mine", cwd=other)[0].stderr
    project.rename(project.with_name("renamed"))
    assert "which is gone" in ask(parts, "-p", "More.", "-r", "mine", cwd=other)[0].stderr
    _, server = ask(parts, "-p", "More.", "-r", "mine", "--here", cwd=other)
    assert f"Working folder: {other} " in server.requests[0].system


def test_a_run_that_never_starts_leaves_no_folder(home):
    ask({}, "-p", "main", "--session-id", "mine", "--agent", "nobody")
    assert list((home / ".local/state/depute/runs").iterdir()) == []


def test_a_closed_pipe_stops_the_run():
    reading, writing = os.pipe()
    os.close(reading)
    with ModelServer(on_wire(TREE)) as server, open(writing, "wb") as closed:
        command = [*COMMAND, "-p", "main", "--output-format", "stream-json"]
        done = subprocess.run(
            command, env=os.environ | server.environ(), input=b"", stdout=closed, timeout=60
        )
    (run,) = json.loads(depute("tasks", "list", "--json").stdout)
    assert (done.returncode, run["status"]) == (141, "cancelled")


def test_after_a_cut_stream_a_smaller_request_is_sent_if_only_that_is_affordable():
    replies = iter([Say("word " * 40, fault="cut"), "Done."])
    done, server = ask(lambda _: next(replies), "-p", "main", "--max-budget-usd", "0.3")
    first, second = (request.body["max_tokens"] for request in server.requests)
    assert (done.returncode, second < first) == (0, True)


def test_a_closing_turn_that_is_cut_can_be_tried_again():
    replies = iter([READ, Say("word " * 40, fault="cut"), "What I found."])
    done, _ = ask(lambda _: next(replies), "-p", "main", "--max-budget-usd", "0.15", "--max-turns", "1")
    assert done.stdout == "What I found.\n"
