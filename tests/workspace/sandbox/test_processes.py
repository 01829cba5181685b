"""How a command starts and ends, and that its processes end with it."""

import fcntl
import time

import pytest
from msgspec.structs import replace

from depute.core.errors import ToolError
from tests.workspace.sandbox.harness import ONE_OF_EACH, Driver, command, under

pytestmark = under(*ONE_OF_EACH, "none")

# Every process inherits the lock, so it is free only when all of them have gone.
STRAYS = """
exec 9> "$TMPDIR/lock"; flock 9; trap '' TERM HUP; sleep 60 &
(setsid sh -c '(touch "$TMPDIR/ready"; exec sleep 60) &' &)
until [ -e "$TMPDIR/ready" ]; do sleep 0.005; done; echo started
"""


def all_ended(site):
    with open(site.tmp / "lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def wait_until(condition):
    for _ in range(4000):
        if condition():
            return
        time.sleep(0.005)
    pytest.fail("it never happened")


def test_processes_end_with_the_command_although_they_hold_its_output(site):
    assert site.output(STRAYS) == "started\n"
    assert all_ended(site)


def test_processes_end_at_the_timeout(site):
    for timeout in (0.15, 5):  # The second is for a machine too busy to start them in time.
        result = site.run(f"{STRAYS} sleep 60", timeout=timeout)
        if result.output:
            break
    assert (result.exit_code, result.output) == (None, "started\n")
    assert all_ended(site)


def test_processes_end_on_cancellation_and_the_shell_goes_on(site):
    site.open()
    assert site.driver.call("cancel", command(f"{STRAYS} sleep 60"), site.tmp / "ready")
    assert all_ended(site)
    assert site.output("echo next") == "next\n"


def test_processes_end_when_depute_is_killed(site):
    doomed = Driver(site.user)
    doomed.call("open", replace(site.sandbox, scratch_parent=site.top), site.confinement())
    doomed.send("run", command(f"{STRAYS} sleep 60"))
    wait_until((site.tmp / "ready").exists)
    assert not all_ended(site)
    doomed.process.kill()
    doomed.stop()
    wait_until(lambda: all_ended(site))


def test_a_command_gets_bash_and_no_terminal_or_input(site):
    script = (
        "[[ -n $BASH ]] && echo 'a \"b\"\n$c' && cat && echo error >&2; (: < /dev/tty) 2> /dev/null; echo $?"
    )
    assert site.output(script) == 'a "b"\n$c\nerror\n1\n'
    assert site.output("yes | head -1; echo ${PIPESTATUS[0]} > /dev/stdout") == "y\n141\n"
    assert [site.run(text).exit_code for text in ("exit 3", "kill -TERM $$", "-x")] == [3, 143, 127]


def test_no_descriptor_leaks_in_either_direction(site):
    site.output("true")
    before = site.driver.call("descriptors")
    assert site.output("ls /dev/fd/").split() == ["0", "1", "2", "3"]
    assert site.run("seq 1000", output_limit=100).full_output.read_text().count("\n") == 1000
    assert site.driver.call("descriptors") == before


def test_a_command_that_cannot_start_says_why(site):
    with pytest.raises(ToolError, match="NUL"):
        site.run("echo \0")
    with pytest.raises(ToolError, match="too long"):
        site.run("#" * 3_000_000)
    site.open(cwd=site.root / "gone")
    with pytest.raises(ToolError, match=r"No such file or directory: .*gone"):
        site.run("true")
