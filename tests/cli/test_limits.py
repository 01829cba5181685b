"""Each limit: just within it, far past it, and moved by its setting, under caps on memory and CPU."""

import asyncio
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from depute.core.model import Usage
from tests.support import streams
from tests.support.agents import write, write_agent
from tests.support.cli import COMMAND
from tests.support.servers import Call, Fail, ModelServer, Raw, Say
from tests.support.trees import hand_on_wire, on_wire

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

KB, MB = 1024, 1024 * 1024
MEMORY = 768 * MB
AS_JSON = ("--output-format", "json")
CHEAP = Usage(1, 1)


def capped(*arguments, script=(), seconds=10, provider="anthropic", stdin=subprocess.DEVNULL):
    """Passing a cap ends the command with a signal or a traceback. `requests` are what the model got."""
    caps = f'ulimit -d {MEMORY // KB} && ulimit -t {seconds} && exec "$@"'
    with ModelServer(script) as server:
        done = subprocess.run(
            ["sh", "-c", caps, "sh", *COMMAND, *arguments],
            env=os.environ | server.environ(provider),
            capture_output=True,
            timeout=30 * seconds,
            **{"input" if isinstance(stdin, bytes) else "stdin": stdin},
        )
    done.stdout, done.stderr, done.requests = done.stdout.decode(), done.stderr.decode(), server.requests
    assert done.returncode in (0, 1, 2), done.stderr[-2000:]
    assert not re.search("Traceback|MemoryError", done.stderr), done.stderr[-2000:]
    return done


def receipts(done):
    return json.loads(done.stdout)["agents"]


def endings(done):
    return [(each["status"], each["cause"]) for each in receipts(done)]


@pytest.fixture
def set_limits(home):
    def set_(**limits):
        lines = [f"{name} = {value}" for name, value in limits.items()]
        write(home / ".config/depute/config.toml", "\n".join(["[limits]", *lines]))

    return set_


def fan_out(count):
    calls = [hand_on_wire(f"child {number}") for number in range(count)]
    return Say(calls=calls, piece=200, usage=CHEAP)


def sparse(path):
    os.truncate(path, 8 << 30)


def nest(levels):
    return f"extra: {'[' * levels}{']' * levels}"


def bomb(levels):
    return "\n".join(["k0: &k0 x", *(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]" for n in range(levels))])


def of_size(size):
    return lambda path: write(path, path.read_bytes().ljust(size, b"x"))


@pytest.mark.parametrize(
    ("fields", "change", "reason"),
    [
        ("", sparse, "larger than 1 MB"),
        ("", of_size(MB + 1), "larger than 1 MB"),
        (f"extra: {'x' * 900 * KB}", None, "larger than 64 KB"),
        (nest(21), None, "past 20 levels"),
        (nest(10_000), None, "past 20 levels"),
        (bomb(200), None, "past 50,000 values"),
    ],
    ids=["8 GB", "a byte too many", "frontmatter", "21 levels", "10,000 levels", "aliases"],
)
def test_an_agent_file_past_a_limit_is_rejected_by_every_command(project, fields, change, reason):
    path = write_agent(project, "big", fields)
    if change:
        change(path)
    ran, linted = capped("run", "big", "Go."), capped("lint", str(path))
    assert (ran.returncode, linted.returncode, ran.requests) == (2, 1, [])
    assert reason in ran.stderr
    assert reason in linted.stdout


@pytest.mark.parametrize("name", [".codex/agents/big.toml", ".gemini/agents/big.md", "opencode.json"])
@pytest.mark.parametrize("change", [sparse, None], ids=["8 GB", "10,000 levels"])
def test_so_is_another_tools(project, name, change):
    deep = "[" * 10_000 + "]" * 10_000
    texts = {".toml": f"a = {deep}", ".md": f"---\na: {deep}\n---\n", ".json": f'{{"agent": {deep}}}'}
    path = write(project / name, texts[Path(name).suffix])
    if change:
        change(path)
    listed = json.loads(capped("agents", "list", "--all", "--json").stdout)
    (found,) = [each for each in listed if each["path"] == str(path)]
    assert found["state"] == "rejected"
    assert re.search("larger than 1 MB" if change else "deeply|past 20", found["problems"][0]["message"])


def state_of(name):
    listed = json.loads(capped("agents", "list", "--all", "--json").stdout)
    return next(each["state"] for each in listed if each["name"] == name)


def test_an_agent_file_at_every_limit_is_active(project):
    of_size(MB)(write_agent(project, "big", f"{nest(20)}\n{bomb(4)}\nmore: {'x' * 63 * KB}"))
    assert state_of("big") == "active"


@pytest.mark.parametrize(
    ("setting", "fields", "size"),
    [
        ({"agent_file_bytes": 2 * MB}, "", 2 * MB),
        ({"frontmatter_bytes": 200 * KB}, f"extra: {'x' * 199 * KB}", 0),
        ({"frontmatter_depth": 100}, nest(100), 0),
    ],
    ids=["file", "frontmatter", "depth"],
)
def test_settings_raise_the_limits_on_an_agent_file_for_every_command(
    project, set_limits, setting, fields, size
):
    of_size(size)(path := write_agent(project, "big", fields))
    write(project / ".cursor/agents/other.md", path.read_bytes().replace(b"big", b"oth"))
    assert state_of("big") == state_of("oth") == "rejected"
    set_limits(**setting)
    assert state_of("big") == state_of("oth") == "active"
    assert "too-" not in capped("lint").stdout
    before = path.read_text()
    assert capped("agents", "edit", "big", "--description", "An agent.").returncode == 0
    assert re.sub('"?An agent."?', "A test agent.", path.read_text()) == before


def test_a_project_raises_the_limit_on_piped_input_only_if_trusted(project, set_limits):
    set_limits(piped_bytes=100)
    write(project / ".depute.toml", "[limits]\npiped_bytes = 200")
    assert "limited to 100 bytes" in capped("run", "Explore", stdin=b"x" * 200).stderr
    assert capped("run", "Explore", "--trust", script=["Read."], stdin=b"x" * 200).stdout == "Read.\n"


def test_endless_piped_input_is_refused():
    streamed = ("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
    for arguments in (("run", "Explore"), ("-p",), ("run", "Explore", "{}", "--each-line", "-"), streamed):
        with open("/dev/zero", "rb") as endless:
            done = capped(*arguments, stdin=endless)
        assert (done.returncode, done.requests) == (2, [])
        assert "10 MB" in done.stderr


def test_piped_input_at_the_limit_goes_to_a_file_that_the_agent_is_pointed_at():
    piped = b"123456789 123456\n" * (10 * MB // 17) + b"x" * (10 * MB % 17)
    done = capped("run", "Explore", script=["Read."], stdin=piped)
    assert (done.returncode, done.stdout) == (0, "Read.\n")
    assert Path(re.search(r"is in (\S+)\.$", done.requests[0].prompts[0])[1]).read_bytes() == piped
    assert capped("run", "Explore", stdin=piped + b"x").returncode == 2


@pytest.mark.parametrize(
    ("setting", "asked", "started"), [(None, 1000, 1000), (None, 100_000, 1000), (5, 9, 5)]
)
def test_models_start_only_so_many_agents(set_limits, setting, asked, started):
    set_limits(**{"max_agents": setting} if setting else {})

    def script(request):
        is_first = request.prompts[0] == "main" and len(request.items) == 1
        return fan_out(asked) if is_first else Say("Done.", usage=CHEAP)

    done = capped("-p", "main", *AS_JSON, script=script, seconds=30)
    assert endings(done) == [("completed", None)] * (started + 1)
    assert len(receipts(done)[0]["denials"]) == min(asked - started, 1000)
    assert ("cut off" in done.requests[-1].results[-1]) == (asked == 100_000)


@pytest.mark.parametrize(("setting", "most"), [(None, 64), (3, 3)])
def test_more_agents_than_may_run_at_once_queue(set_limits, setting, most):
    set_limits(**{"concurrency": setting} if setting else {})
    active, peak, full = 0, 0, asyncio.Event()

    async def child(_):
        nonlocal active, peak
        active += 1
        peak = max(peak, active)
        if active == most:
            asyncio.get_running_loop().call_later(0.5, full.set)
        await full.wait()
        active -= 1
        return Say("Done.", usage=CHEAP)

    script = on_wire({"main": [fan_out(4 * most), "Done."], "child": [child]})
    done = capped("-p", "main", *AS_JSON, "--max-budget-usd", "500", script=script, seconds=20)
    assert (endings(done), peak) == ([("completed", None)] * (4 * most + 1), most)


@pytest.mark.parametrize(("setting", "levels"), [(None, 3), (1, 1), (400, 400)])
def test_an_agent_that_always_starts_itself_nests_only_so_deep(project, set_limits, setting, levels):
    set_limits(**{"max_depth": setting} if setting else {})
    write_agent(project, "again", "tools: Agent, Read")
    script = on_wire({"go": [hand_on_wire("go", "again"), "Done."]})
    done = capped("run", "again", "go", *AS_JSON, "--max-budget-usd", "500", script=script, seconds=60)
    assert endings(done) == [("completed", None)] * (levels + 1)
    assert sum("Agent" not in each.tools for each in done.requests) == 2
    assert capped("tasks", "show", receipts(done)[0]["id"]).returncode == 0


def wandering(usage=CHEAP):
    """A model that never repeats a call, and never ends."""
    return lambda request: Say(
        "So far.", [Call("Read", {"file_path": f"{len(request.items)}.py"})], usage=usage
    )


@pytest.mark.parametrize(("setting", "turns"), [(None, 200), (7, 7)])
def test_a_subagent_that_never_ends_runs_out_of_turns(set_limits, setting, turns):
    set_limits(**{"max_turns": setting} if setting else {})
    script = on_wire({"main": [fan_out(1), "Done."], "child": [wandering()]})
    done = capped("-p", "main", *AS_JSON, script=script)
    assert (endings(done)[1], receipts(done)[1]["turns"]) == (("partial", "max_turns"), turns)


@pytest.mark.parametrize(("setting", "budget"), [(None, 25), (2, 2)])
def test_a_crowd_that_never_ends_keeps_to_the_budget_and_each_reports(set_limits, setting, budget):
    set_limits(**{"max_budget_usd": setting} if setting else {})

    def dear(request):
        return wandering(Usage(request.tokens, request.body["max_tokens"]))(request)

    script = on_wire({"main": [fan_out(10), "Done."], "child": [dear]})
    done = capped("-p", "main", *AS_JSON, script=script, seconds=30)
    assert 0.8 * budget < json.loads(done.stdout)["total_cost_usd"] <= budget
    assert endings(done)[1:] == [("partial", "max_budget")] * 10
    assert all(each["report"] for each in receipts(done))


@pytest.mark.parametrize(("warned", "stopped"), [(3, 6), (2, 9)])
def test_a_model_that_loops_is_told_and_then_stopped(set_limits, warned, stopped):
    set_limits(**{} if warned == 3 else {"repeats_before_warning": warned, "repeats_before_stop": stopped})
    again = Say("So far.", [Call("Read", {"file_path": "app.py"})])
    done = capped("run", "Explore", "Go.", *AS_JSON, script=lambda _: again)
    assert (endings(done), receipts(done)[0]["turns"]) == ([("partial", "loop")], stopped)
    assert ["same call" in each.prompts[-1] for each in done.requests].index(True) == warned
    within = capped("run", "Explore", "Go.", *AS_JSON, script=[*[again] * (stopped - 1), "Done."])
    assert endings(within) == [("completed", None)]


@pytest.mark.parametrize(("setting", "first"), [(None, 16_000), (2000, 2000)])
def test_a_reply_that_is_always_cut_off_gets_more_room_and_then_ends(set_limits, setting, first):
    set_limits(**{"output_tokens": setting} if setting else {})
    done = capped("run", "Explore", "Go.", *AS_JSON, script=lambda _: Say("And ", stop="cut_off"))
    assert endings(done) == [("partial", "cut_off")]
    assert [each.body["max_tokens"] for each in done.requests[:2]] == [first, 2 * first]


def _delta(**delta):
    return streams.frame({"type": "content_block_delta", "index": 0, "delta": delta})


ENDLESS = {
    "one line": b"x",
    "blank lines": b"\n",
    "one event": b"data:\n",
    "empty events": b"data:{}\n\n",
    "words": _delta(text="word "),
    "pages": _delta(text="word " * 10_000),
    "thought": _delta(thinking="word "),
}


@pytest.mark.parametrize("piece", ENDLESS.values(), ids=ENDLESS)
def test_an_endless_reply_is_dropped(piece):
    endless = Raw(itertools.repeat(piece * (MB // len(piece))))
    done = capped("run", "Explore", "Go.", *AS_JSON, script=lambda _: endless, seconds=20)
    assert (endings(done), len(done.requests)) == ([("failed", "model_error")], 1)
    assert "outgrew" in done.stderr


@pytest.mark.parametrize("failure", [Fail(429), Fail(529), Fail(429, headers={"retry-after": "0"})])
def test_endless_refusals_are_retried_only_so_long(set_limits, failure):
    set_limits(retry_seconds=3)
    script = on_wire({"main": [fan_out(30), "Done."], "child": [failure]})
    done = capped("-p", "main", *AS_JSON, script=script)
    assert endings(done) == [("completed", None), *[("failed", "model_error")] * 30]
    assert 30 < len(done.requests) < 1000
    assert capped("run", "Explore", "Go.", script=[failure, "Done."]).stdout == "Done.\n"


@pytest.mark.parametrize(("seconds", "status"), [(301, 1), (10**12, 1), (1, 0)])
def test_a_wait_of_over_five_minutes_is_not_begun(seconds, status):
    script = [Fail(429, headers={"retry-after": str(seconds)}), "Done."]
    done = capped("run", "Explore", "Go.", script=script)
    assert (done.returncode, len(done.requests)) == (status, 2 - status)


def words(size):
    return Say("ab " * (size // 3 - 1) + "end", piece=MB, usage=CHEAP)


@pytest.mark.parametrize(("setting", "tokens"), [(None, 3000), (500, 500)])
def test_a_report_enters_its_parent_whole_or_cut_with_the_path_of_the_whole(set_limits, setting, tokens):
    set_limits(**{"report_tokens": setting} if setting else {})

    def heard(report):
        done = capped("-p", "main", script=on_wire({"main": [fan_out(1), "Done."], "child": [report]}))
        assert done.stdout == "Done.\n"
        return done.requests[-1].results[0], len(done.requests) - 2

    result, asked = heard(fitting := words(3 * tokens))
    assert (fitting.text in result, asked) == (True, 1)
    result, asked = heard(words(100 * KB))
    assert (len(result) <= 3 * tokens + 600, asked) == (True, 2)
    result, _ = heard(giant := words(20 * MB))
    assert len(result) <= 3 * tokens + 600
    assert giant.text in Path(re.search(r"report is in (\S+)\.\]", result)[1]).read_text()


@pytest.mark.parametrize(("setting", "tokens", "children"), [(None, 50_000, 1000), (5000, 5000, 50)])
def test_a_giant_batch_of_reports_takes_only_its_room(set_limits, setting, tokens, children):
    set_limits(**{"batch_tokens": setting} if setting else {})
    script = on_wire({"main": [fan_out(children), "Done."], "child": [words(9000)]})
    done = capped("-p", "main", script=script, seconds=60)
    results = done.requests[-1].results
    assert (done.stdout, len(results)) == ("Done.\n", children)
    assert tokens < sum(map(len, results)) <= 3 * tokens


def test_of_20000_agents_a_model_is_shown_the_best_and_can_search_for_the_rest(project, set_limits):
    def listed():
        script = [Call("SearchAgents", {"query": "a19999"}), "Done."]
        first, *_, last = capped("-p", "Use a12345.", script=script, seconds=30).requests
        lines = re.findall(r"(?m)^.*\ba\d+\b.*$", first.system)
        return "\n".join(lines), "SearchAgents" in first.tools and "a19999" in last.results[0]

    for number in range(20_000):
        write_agent(project, f"a{number}")
        if number == 19:
            text, can_search = listed()
            assert (text.count("A test agent."), can_search) == (20, False)
    text, can_search = listed()
    assert (len(text) <= 3 * 2000, "a12345" in text, can_search) == (True, True, True)
    set_limits(listing_tokens=8000)
    assert len(text) < len(listed()[0]) <= 3 * 8000
