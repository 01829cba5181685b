"""Stored journals: torn, reordered and damaged."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

import depute
from depute.cli.tasks import tasks
from depute.core.errors import DeputeError, StorageError
from depute.journal.file import Reader, read_journal
from depute.journal.runs import Run
from depute.testing import ScriptedModel
from tests.support.agents import write
from tests.support.fuzzing import JSON_VALUES, fuzzed, mutated, pieces, reordered, retyped, shown

STORED = Path(__file__).parents[1] / "journal"
JOURNALS = sorted(STORED.glob("v*/*.jsonl"))
WORDS = ("\\ud800", "\\u0000", "null", "1e999", '"x":' + "[" * 5000, "\0" * 50, '{"type":"ended"}\n')
VALUES = (*JSON_VALUES, *(path.stem for path in JOURNALS))


def damaged(chance, path):
    lines = path.read_text().splitlines(keepends=True)
    match chance.choice(["order", "value", "bytes"]):
        case "order":
            for _ in range(chance.randint(1, 4)):
                lines = reordered(chance, lines)
        case "value":
            index = chance.randrange(len(lines))
            lines[index] = json.dumps(retyped(chance, json.loads(lines[index]), VALUES)) + "\n"
        case "bytes":
            lines = [mutated(chance, "".join(lines), WORDS)]
    end = chance.choice([None, chance.randint(0, len(lines))])
    shown([line for line in lines[:end] if line not in path.read_text()])
    return "".join(lines[:end]).encode(chance.choice(["utf-8", "latin-1"]), "replace")


@fuzzed(0.3)
def test_a_journal_that_is_torn_anywhere_gives_its_whole_lines_and_then_the_rest(tmp_path, chance):
    path = chance.choice(JOURNALS)
    whole, copy, so_far, heard = list(read_journal(path)), tmp_path / "a.jsonl", b"", []
    reader = Reader(copy)
    for piece in pieces(chance, path.read_bytes())[:30]:
        write(copy, so_far := so_far + piece)
        heard += reader.new_events()
        assert heard == whole[: max(0, so_far.count(b"\n") - 1)]


@fuzzed()
def test_a_damaged_journal_gives_all_that_precedes_the_damage_and_says_so(tmp_path, chance):
    path = chance.choice(JOURNALS)
    data, warnings = damaged(chance, path), []
    copy = write(tmp_path / path.name, data)
    events = list(Reader(copy, warnings.append).new_events())
    pairs = zip(data.splitlines(keepends=True), path.read_bytes().splitlines(keepends=True), strict=False)
    intact = max(0, next((n for n, (now, then) in enumerate(pairs) if now != then), 0) - 1)
    assert events[:intact] == list(read_journal(path))[:intact]
    if warnings:
        with pytest.raises(StorageError, match=path.name):
            list(read_journal(copy))
    else:
        assert len(events) == max(0, data.count(b"\n") - 1)
    assert len(Run(tmp_path).summaries(warnings.append)) <= 1
    copy.unlink()


def stored_with_damage(chance, home, project):
    """The id of an agent in the run."""
    folder, path = home / ".local/state/depute/runs/stored", chance.choice(JOURNALS)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(path.parent, folder)
    write(folder / path.name, damaged(chance, path))
    for each in folder.glob("*.json*"):
        each.write_bytes(each.read_bytes().replace(b"/srv/project", bytes(project)))
    return path.stem


@pytest.mark.slow
@fuzzed(0.3)
def test_every_view_of_a_damaged_run_shows_it_or_says_why_not(home, project, chance):
    agent_id = stored_with_damage(chance, home, project)
    page = ["show", "stored", "--html", str(home / "page.html")]
    for arguments in (["list"], ["list", "--json"], ["show", "stored"], ["logs", agent_id], page):
        with suppress(DeputeError):
            assert CliRunner().invoke(tasks, arguments, catch_exceptions=False).exit_code in (0, 1, 2)


@pytest.mark.slow
@fuzzed(0.3)
async def test_a_damaged_run_resumes_or_says_why_not(home, project, chance):
    stored_with_damage(chance, home, project)
    with suppress(DeputeError):
        model = ScriptedModel(lambda _: "It is 42.")
        async with depute.Runtime(model=model, resume="stored", cwd=project) as runtime:
            runtime.resume()
        assert [each.error for each in runtime.reports if each.cause == "internal_error"] == []


@pytest.mark.parametrize("field", ['"time":1e308', '"x":' + "[" * 5000], ids=["time", "depth"])
def test_a_value_that_no_run_writes_is_damage(tmp_path, field):
    path = write(
        tmp_path / "a.jsonl", f'{{"type":"journal","version":4}}\n{{"type":"received","text":"",{field}}}\n'
    )
    with pytest.raises(StorageError, match=r"a\.jsonl:2: not a journal entry"):
        list(read_journal(path))


async def resumed_without(kind, home, project):
    folder = shutil.copytree(STORED / "v3", home / ".local/state/depute/runs/stored")
    for path in folder.glob("*.jsonl"):
        lines = path.read_text().splitlines(keepends=True)
        write(path, "".join(line for line in lines if json.loads(line)["type"] != kind))
    async with depute.Runtime(model=ScriptedModel(lambda _: "42."), resume="stored", cwd=project) as runtime:
        runtime.resume()
    return [each.status for each in runtime.reports]


async def test_a_run_that_has_lost_its_restrictions_does_not_resume(home, project):
    with pytest.raises(StorageError, match="has lost the line"):
        await resumed_without("started", home, project)


async def test_a_run_resumes_without_the_arrival_of_a_message_that_was_read(home, project):
    assert await resumed_without("received", home, project) == ["completed", "completed"]
