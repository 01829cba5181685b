"""The fold of events into where each agent stands."""

from pathlib import Path

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from depute.core import events
from depute.core.messages import ToolResult
from depute.core.model import Usage
from depute.journal.runs import Run
from depute.views.board import Activity, Board
from tests.support.trees import hand, run_tree
from tests.views.pages import READ

STARTED = events.Started("run", "tester", "model", "/", "", (), "default", False, None)
CHARGED = events.Charged(Usage(10, 1), 0.5)
STEPS = [
    events.Resumed(STARTED),
    events.Reserved(1, 1),
    CHARGED,
    events.ToolStarted("call", "Read", "a"),
    events.ToolFinished(ToolResult("call", "")),
    events.TextDelta("word"),
]


def folded(*timed):
    activity = Activity(id="a", parent=None)
    for time, event in timed:
        activity.apply(msgspec.structs.replace(event, time=time))
    return activity


def test_the_journals_give_the_board_that_the_live_events_gave(project):
    live, warnings = Board(), []
    parts = {"main": [hand("one"), hand("two"), "Done."], "one": [READ, "1"], "two": ["2"]}
    reports, _ = run_tree(parts, on_event=live.apply)
    stored = Board.of(Run(Path(reports[0].journal).parent), warnings.append)
    assert (list(stored), warnings) == (list(live), [])
    assert [(each.task, each.depth, each.status) for each in stored] == [
        ("main", 0, "completed"),
        ("one", 1, "completed"),
        ("two", 1, "completed"),
    ]
    assert stored.bill.usage == sum((each.usage for each in reports), Usage())


def test_the_time_between_a_crash_and_its_resuming_is_not_work():
    activity = folded(
        (1, STARTED), (3, events.Reserved(1, 1)), (900, CHARGED), (901, events.Resumed(STARTED))
    )
    assert activity.seconds(now=902) == 3


@given(st.lists(st.sampled_from(STEPS)))
def test_stretches_follow_one_another_and_every_charge_counts(steps):
    activity = folded(*enumerate([STARTED, *steps], start=1))
    activity.end("interrupted", activity.last_heard)
    ends = [time for each in activity.stretches for time in (each.began, each.ended)]
    assert ends == sorted(ends)
    assert len(activity.stretches) == 1 + steps.count(STEPS[0])
    assert activity.bill.cost_usd == 0.5 * steps.count(CHARGED)
    assert activity.stored_events == 1 + len(steps) - steps.count(STEPS[-1])
    assert (activity.calls, activity.streamed, activity.is_at_work) == ({}, [], False)
