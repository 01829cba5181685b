"""What earlier releases stored.

`v1` has a schedule, and a sweep of three writers: one done, one whose worker was killed, and one not begun.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from msgspec import to_builtins

from depute.cluster.records import Records
from depute.cluster.schedules.templates import Shelf
from depute.cluster.shipping.unpacking import unpack
from tests.journal.test_formats import holds
from tests.support.cli import depute
from tests.support.cluster import appending, check_each_was_done_once

STORED = Path(__file__).parent / "v1"
RUN, SCHEDULE = Records(STORED / "runs/run"), Shelf(STORED / "schedules/nightly")
READERS = {
    "runs/run/charters/1.json": lambda: RUN.charter(1),
    "runs/run/jobs/command.json": lambda: RUN.job("command"),
    "runs/run/answers/command/0.json": lambda: RUN.answer("command", 0, 1),
    "schedules/nightly/schedule.json": SCHEDULE.template,
}


@pytest.mark.parametrize("name", READERS)
def test_a_paper_of_format_version_1_opens_whole(name):
    stored = json.loads((STORED / name).read_text())
    assert stored.pop("version") == 1
    assert holds(json.loads(json.dumps(to_builtins(READERS[name]()))), stored)


@pytest.mark.slow
def test_an_interrupted_sweep_of_format_version_1_is_finished(cluster, project, tmp_path, monkeypatch):
    shutil.copytree(STORED, cluster.store, dirs_exist_ok=True)
    for path in cluster.store.rglob("*.json*"):
        path.write_text(path.read_text().replace("/srv", str(tmp_path)))
    server = cluster.serve(appending)
    cluster.worker()
    shutil.rmtree(project)
    unpack(RUN.snapshot, project, os.environ)
    monkeypatch.chdir(project)

    check_each_was_done_once(depute("resume", "run", *cluster.flags), 3, project)

    asked = sorted((each.prompts[0], len(each.results)) for each in server.requests)
    assert asked == [("1", 2), ("1", 3), ("2", 0), ("2", 1), ("2", 2), ("2", 3)]
