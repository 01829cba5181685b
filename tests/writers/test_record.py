"""Asking the record about one agent, without reading what the others did."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import depute
from depute.core.errors import StorageError
from depute.workspace.changes import history
from depute.workspace.changes.blobs import FILE, Version
from depute.workspace.changes.record import Change, Record, Step
from depute.workspace.changes.results import Results
from tests.support.agents import agent
from tests.support.trees import Cast, hand
from tests.support.writers import TEARS, create, tear_index

CHANGE = Change("file", None, Version("0" * 40, FILE))
KINDS = st.sampled_from(["tool", "result", "apply", "undo"])


@settings(max_examples=20)
@given(st.lists(st.tuples(KINDS, st.sampled_from("ab"), st.integers(0, 7)), max_size=8), st.booleans())
def test_the_steps_about_an_agent_tell_all_that_the_whole_record_does(moves, begins_without_an_index):
    with tempfile.TemporaryDirectory() as folder:
        record = Record(Path(folder))
        for number, (kind, who, earlier) in enumerate(moves):
            is_the_users = kind in ("apply", "undo")
            links = {"of": (str(earlier % (number or 1)),)} if is_the_users else {"agents": (who,)}
            record.save(Step(id=str(number), time=number, kind=kind, root="/", changes=(CHANGE,), **links))
            if begins_without_an_index and not number:
                (record.folder / "index.jsonl").unlink()

        def told_by(steps):
            return history.made_by(history.in_force(steps), {"a"}), Results(steps).waiting("a")

        assert told_by(Record(Path(folder)).about(["a"])) == told_by(record.steps())


@pytest.mark.parametrize("tear", TEARS)
def test_a_torn_index_hides_no_step_and_is_mended_once(tmp_path, tear):
    def step(name, **fields):
        return Record(tmp_path).save(Step(id=name * 12, root="/caf\udce9", changes=(CHANGE,), **fields))

    strangers = step("0", kind="tool", agents=("b",))
    result = step("1", kind="result", agents=("a",))
    applying = step("2", kind="apply", of=(result.id,), is_under_way=True)
    tear_index(tmp_path / "changes", tear)
    later = step("3", kind="tool", agents=("a",))
    assert Record(tmp_path).under_way() == [applying]
    (tmp_path / f"changes/steps/{strangers.id}.json").write_text("It is not read again.")
    assert Record(tmp_path).about(["a"]) == [result, applying, later]


def test_a_damaged_step_that_could_be_anyones_is_named(tmp_path):
    step = Record(tmp_path).save(Step(kind="tool", agents=("a",), root="/", changes=(CHANGE,)))
    tear_index(tmp_path / "changes")
    (tmp_path / f"changes/steps/{step.id}.json").write_bytes(b"")
    record = Record(tmp_path)
    for _ in range(2):
        with pytest.raises(StorageError, match=f"{step.id}.json is damaged"):
            record.about(["a"])


def test_an_open_record_sees_what_another_adds(tmp_path):
    record = Record(tmp_path)
    assert record.about(["a"]) == []
    step = Record(tmp_path).save(Step(kind="tool", agents=("a",), root="/", changes=(CHANGE,)))
    assert record.about(["a"]) == [step]


@pytest.mark.slow
async def test_a_receipt_and_a_diff_read_nothing_of_a_stranger(project, home):
    parts = {name: [create(f"{name}.txt", name), "Done."] for name in ("stranger", "child")}
    async with depute.Runtime(model=Cast(parts | {"top": [hand("child"), "Done."]})) as runtime:
        stranger = await runtime.run(agent(), "stranger")
        with open(stranger.journal, "a") as journal:
            journal.write("damaged\n")
        (step,) = home.glob(".local/state/depute/runs/*/changes/steps/*")
        step.write_text("damaged")
        top = await runtime.run(agent(), "top")
    assert top.changed_files == ("child.txt",)
    assert "+child" in depute.diff(top.id)
