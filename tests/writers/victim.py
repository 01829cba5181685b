"""Does one job, and kills itself just before its Nth step that touches the disk or starts a program."""

import itertools
import os
import signal
import sys

import depute
from depute.cli.pruning import prune_runs
from depute.runtime.revisions import apply, undo
from depute.testing import ScriptedModel, call

STEPS = ("os.rename", "os.remove", "os.rmdir", "os.symlink", "subprocess.Popen")
WORK = "sed -i s/42/43/ app.py; git commit -qam mine; rm file; mkdir file; echo x > file/in; echo x > new.txt"


def arm():
    numbers = itertools.count(1)

    def hook(event, _):
        if event in STEPS and next(numbers) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def script(request):
    if "worked" not in repr(request.messages[-1]):
        return call("Bash", command=f"[ -e new.txt ] || {{ {WORK}; }}; echo worked")
    if sys.argv[1:2] == ["saving"]:
        arm()
    return "Done."


if __name__ == "__main__":
    job = sys.argv[1]
    if job != "saving":
        arm()
    if job in ("making", "saving"):
        depute.run(
            depute.Agent(name="w"), "Go.", model=ScriptedModel(script), isolation="worktree", session_id="run"
        )
    elif job == "pruning":
        prune_runs(["run"], 0, everywhere=False, force=False, dry_run=False)
    else:
        {"applying": apply, "undoing": undo}[job]("run")
