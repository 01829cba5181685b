"""What `depute schedule` settles without a server."""

import subprocess
import sys

import pytest

from depute.cluster.schedules.timing import Timing
from depute.core.errors import UsageError
from tests.support.cli import depute


@pytest.mark.parametrize(
    "cron",
    ["", "0 2 * *", "0 0 2 * * * *", "@reboot", "@every 5s", "TZ=UTC 0 2 * *", "0 2 * * #a", "0 2 * * \x1b"],
)
def test_a_cron_line_is_five_fields_or_a_word(cron):
    with pytest.raises(UsageError, match="is no cron line"):
        Timing.read(cron, "UTC")


@pytest.mark.parametrize(
    ("cron", "names_both"),
    [("0  2 1-7 * MON", True), ("0 2 1 * *", False), ("0 2 * * 1", False), ("@weekly", False)],
)
def test_a_line_that_cron_would_read_otherwise_is_noticed(cron, names_both):
    assert Timing.read(cron, "UTC").names_day_and_weekday == names_both


@pytest.mark.parametrize(
    ("variable", "zone"),
    [
        ("Asia/Tokyo", "Asia/Tokyo"),
        (":/somewhere/zoneinfo/Europe/Paris", "Europe/Paris"),
        ("CET-1CEST", "UTC"),
    ],
)
def test_the_zone_is_the_machines_if_that_has_a_name(monkeypatch, variable, zone):
    monkeypatch.setenv("TZ", variable)
    assert Timing.read("@daily", None).zone == zone


@pytest.mark.parametrize(
    "arguments", [["add", "a", "Explore", "Go", "--cron", "@daily"], ["list"], ["remove", "a"]]
)
def test_without_the_extra_each_command_says_how_to_install_it(arguments):
    program = "import sys; sys.modules['temporalio'] = None; from depute.cli import main; main()"
    command = [sys.executable, "-c", program, "schedule", *arguments, "--cluster", "127.0.0.1:1"]

    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)

    assert (done.returncode, '".[cluster]"' in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("zone", "hint"),
    [
        ("PST", "Give a name"),
        ("UTC+2", "Give a name"),
        ("utc", "UTC.?\\?"),
        ("Europe/Berln", "Europe/Berlin.?\\?"),
    ],
)
def test_no_zone_with_another_hour_is_suggested(zone, hint):
    with pytest.raises(UsageError, match=hint):
        Timing.read("@daily", zone)


def test_a_line_without_quotes_is_pointed_out(project):
    line = ["0", "2", "app.py", "app.py", "app.py"]

    done = depute("schedule", "add", "a", "Explore", "Go", "--cron", *line, "--cluster", "127.0.0.1:1")

    assert (done.returncode, "in quotes" in done.stderr) == (2, True)
