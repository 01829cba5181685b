"""What `tasks show --html` writes, and where."""

import asyncio
import errno
import json
import os
import re
import stat
from pathlib import Path

import pytest

import depute
from depute.cli import stored
from depute.core import events
from depute.core.errors import StorageError, UsageError
from depute.journal import results
from depute.journal.runs import Run
from depute.journal.steps import StoredStep, save_step
from depute.testing import Price, call
from depute.views.page.scrubbing import MOST_BYTES
from tests.support.agents import agent, run_script, write
from tests.support.trees import Cast, forever, hand, run_tree, until
from tests.views.pages import READ, audit, converse, data_of, delay_after, html_of, invoke, rewrite

pytestmark = pytest.mark.usefixtures("project")


def test_each_agent_has_the_figures_of_its_receipt_and_of_the_statistics():
    receipts = audit()
    index, agents = data_of("audit")
    stats = {each["agent"]: each for each in json.loads(invoke("agents", "stats", "--json").stdout)}
    assert (index["status"], index["title"]) == ("completed", "main")
    assert [(each["name"], each["color"], each["status"], each["unverified"]) for each in agents] == [
        ("main", None, "completed", 0),
        ("reviewer", "purple", "completed", 1),
        ("scout", "cyan", "completed", 0),
        ("hasty", None, "partial", 0),
    ]
    for each in agents:
        receipt = receipts[each["name"]]
        assert each["known_usd"] == pytest.approx(receipt.cost_usd)
        assert each["tokens"] == receipt.usage.total_tokens > 0
    assert [each["saved"] for each in agents] == [
        None,
        *(stats[each["name"]]["tokens_saved"] for each in agents[1:]),
    ]
    assert agents[3]["accounts"][0]["error"] == f"max_turns: {receipts['hasty'].error}"

    index, agents = data_of(receipts["reviewer"].id[:8])
    assert (index["title"], [each["name"] for each in agents]) == ("review it", ["reviewer", "scout"])


def test_a_conversation_adds_up_its_rounds_and_has_a_period_for_each():
    edits = [call("Write", file_path=name, content="") for name in ("one", "two", ".git/config")]
    parts = {"main": [edits[0], "First.", edits[1:], "Second."]}
    first, second = converse(parts, ["main", "again"], permission_mode="acceptEdits")
    ended = next(each for each in depute.read_journal(first.journal) if isinstance(each, events.Ended))
    delay_after(ended.time, 86400, Path(first.journal).parent)
    index, (main,) = data_of("talk")
    assert index["periods"] == main["stretches"]
    assert len(main["stretches"]) == 2
    assert [each["body"] for each in main["accounts"]] == [[["p", "First."]], [["p", "Second."]]]
    assert main["deeds"]["changed"] == ["one", "two"]
    assert [each["tool"] for each in main["deeds"]["denials"]] == ["Write"]
    assert main["tokens"] == first.usage.total_tokens + second.usage.total_tokens


@pytest.mark.slow
def test_the_page_and_the_listings_agree_on_the_cost_of_a_conversation():
    parts = {"main": [hand("sub", run_in_background=False), "First.", "Second."], "sub": ["Done."]}
    first, second = converse(parts, ["main", "again"], price=Price(3, 15))
    whole = sum(each["known_usd"] for each in data_of("talk")[1])
    (listed,) = json.loads(invoke("tasks", "list", "--json").stdout)
    assert listed["cost_usd"] == pytest.approx(whole)
    assert sum(each["all_rounds_cost_usd"] for each in listed["agents"]) == pytest.approx(whole)
    assert f"${whole:.4f}" in invoke("tasks", "show", "talk").stdout
    fields = invoke("tasks", "show", first.id).stdout
    assert re.search(
        rf"spent .*{first.cost_usd + second.cost_usd:.4f}\nlast round .*{second.cost_usd:.4f}", fields
    )


async def test_a_live_run_shows_who_works_and_who_waits():
    model = Cast({"main": [[hand("sub")] * 2], "sub": [READ, forever]})
    async with depute.Runtime(model=model, session_id="live", concurrency=1) as runtime:
        task = runtime.prompt("main")
        await until(lambda: len(model.of("sub")) == 2)
        folder = stored.runs().folder / "live"
        await until(lambda: sum(each.read_text().count('"reserved"') for each in folder.glob("*.jsonl")) == 3)
        await until(lambda: sum('"received"' in each.read_text() for each in folder.glob("*.jsonl")) == 3)
        index, agents = await asyncio.to_thread(data_of, "live")
        task.stop()
    assert index["status"] == "running"
    assert sorted(each["status"] for each in agents) == ["queued", "running", "running"]
    assert all(
        each["stretches"][0][1] == round(index["made"], 3) and each["saved"] is None for each in agents
    )
    assert agents[0]["steps"][-1]["note"] == "under way"


def test_an_interrupted_or_damaged_journal_shows_what_it_has():
    script = [call("Write", file_path="new", content=""), READ, "Done."]
    report, _ = run_script(script, permission_mode="acceptEdits")

    def cut(history):
        return history[: max(n for n, each in enumerate(history) if isinstance(each, events.ToolFinished))]

    rewrite(report.journal, cut)
    with open(report.journal, "a") as journal:
        journal.write("rubbish\n")
    index, (only,) = data_of(report.id)
    assert (index["status"], only["deeds"]["changed"]) == ("interrupted", ["new"])
    assert only["steps"][-1]["note"] == "no result"
    assert ["not a journal entry" in each for each in index["warnings"]] == [True]


def test_a_workflow_has_its_result():
    report, _ = run_script(["Done."], session_id="flow")
    result = {"text": "**Two** findings", "data": {"count": 2}, "error": "One part is missing."}
    save_step(Run(Path(report.journal).parent), StoredStep(results.RESULT_KEY, result))
    shown = data_of("flow")[0]["result"]
    assert ["strong", "Two"] in shown["body"][0]
    assert (json.loads(shown["data"]), shown["error"]) == ({"count": 2}, result["error"])
    assert data_of(report.id)[0]["result"] is None
    save_step(Run(Path(report.journal).parent), StoredStep(results.COMMAND_KEY, {"job": "ReviewJob"}))
    assert data_of("flow")[0]["result"]["body"] == [["pre", result["text"]]]


def test_no_key_is_in_it_whole_or_in_part(home, monkeypatch):
    keys = [f"{word}{'Zq7' * 12}" for word in ("usual", "custom", "claude", "flag", "sk-ant-api03-", "AIza")]
    said = " ".join(keys)
    # The runtime knows none of them, so the journal has them all. The padding puts one where a title is cut.
    script = [[said, call("Read", file_path=said), call(keys[0])], f"`{said}`\n\n{said}"]
    settings = {"env": {"OPENROUTER_API_KEY": keys[3]}}
    report, _ = run_script(script, agent(name=keys[0]), f"{'x' * 185} {said * 2}", settings=settings)
    monkeypatch.setenv("OPENAI_API_KEY", keys[0])
    monkeypatch.setenv("MINE", keys[1])
    write(home / ".config/depute/config.toml", '[providers.mine]\nkey_variable = "MINE"')
    write(home / ".claude/settings.json", {"env": {"GEMINI_API_KEY": keys[2]}})
    assert all(key in Path(report.journal).read_text() for key in keys)
    page = html_of(report.id)
    assert "Zq7" not in page
    assert "[hidden]" in page


@pytest.mark.slow
def test_a_key_that_a_calls_subject_cuts_in_two_is_not_shown():
    task = f"sub {'x' * 180} sk-{'Zq7' * 12}"
    run_tree({"main": [hand(task, "Plan"), "Done."], "sub": ["Done."]}, session_id="cut")
    assert "Zq7" not in html_of("cut")


def test_a_huge_text_keeps_both_ends():
    report, _ = run_script(["Done."])

    def grown(history):
        yield from history
        yield events.Notice(f"head{'x' * 3 * MOST_BYTES}tail", agent_id=report.id, time=history[-1].time)

    rewrite(report.journal, grown)
    text = data_of(report.id)[1][0]["steps"][-1]["text"]
    assert (text[:4], text[-4:], "left out" in text) == ("head", "tail", True)
    assert len(text) <= MOST_BYTES


def test_the_file_is_private_and_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    report, _ = run_script(["Done."])
    target = write(tmp_path / "out/run.html", "old")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(StorageError, match=r"run\.html cannot be written: No space"):
            invoke("tasks", "show", report.id, "--html", str(target))
    assert (target.read_text(), os.listdir(target.parent)) == ("old", ["run.html"])
    invoke("tasks", "show", report.id, "--html", str(target))
    assert target.read_text().endswith("</html>\n")
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_what_is_not_an_ordinary_file_is_left_alone():
    report, _ = run_script(["Done."])
    os.symlink("app.py", "link")
    os.mkfifo("pipe")
    for target in ("link", "pipe", ".git", ""):
        with pytest.raises(UsageError, match="not an ordinary file"):
            invoke("tasks", "show", report.id, "--html", target)
    with pytest.raises(UsageError, match="no folder nowhere"):
        invoke("tasks", "show", report.id, "--html", "nowhere/run.html")
    assert Path("link").read_text().startswith("LIMIT")


@pytest.mark.parametrize("flag", ["--diff", "--json", "--round=1"])
def test_other_forms_are_refused(flag):
    done = invoke("tasks", "show", "any", "--html", "run.html", flag)
    assert done.exit_code == 2
    assert f"--html cannot go with {flag.partition('=')[0]}" in done.stderr
