"""`depute tasks send` and `depute tasks stop`."""

import time
from contextlib import suppress

from depute.cli import stored
from depute.cli.jobs import stored_job
from depute.cli.piped import with_piped_input
from depute.cli.process import Manner
from depute.cli.running import drive
from depute.cli.terminal import say_json, warn
from depute.core.errors import StorageError, UsageError
from depute.journal.letters import POLL_SECONDS, Letter, deliver
from depute.journal.runs import ClusterRun
from depute.runtime.opening import principal
from depute.runtime.options import Options
from depute.runtime.task import checked


def send_message(prefix: str, message: str | None, options: Options, manner: Manner) -> int:
    run, named = stored.runs().find(prefix)
    text = checked(with_piped_input(message))
    agent_id = named or principal(run.summaries(warn), run.id).id
    if options and run.is_live:
        raise UsageError(
            f"Run {run.id} is under way, so it cannot take new flags ({', '.join(options)}). "
            "Drop them, or stop it first."
        )
    if isinstance(run, ClusterRun):
        if options or run.summary(agent_id).receipt or not deliver(run, Letter(agent_id, text)):
            raise UsageError(
                f"No worker is running {agent_id}, and on a cluster only such an agent can be steered."
            )
    elif options or not deliver(run, Letter(agent_id, text)):
        return drive(lambda runtime: [runtime.send(agent_id, text)], options | {"resume": run.id}, manner)
    if manner.output_format != "text":
        say_json({"type": "sent", "session_id": run.id, "id": agent_id}, indent=0)
    warn(f"Sent to the run under way. `depute tasks logs {agent_id} --follow` shows what comes of it.")
    return 0


def stop_work(prefix: str) -> None:
    run, agent_id = stored.runs().find(prefix)
    if isinstance(run, ClusterRun) and run.is_live and not agent_id:
        _stop_on_cluster(run)
        return
    is_a_workflow = False  # It is at work between its agents too, as during a check.
    with suppress(StorageError):
        is_a_workflow = agent_id is None and stored_job(run) is not None

    def is_at_work() -> bool:
        # A damaged journal is no reason to leave the rest running.
        unended = (each.id for each in run.summaries(lambda _: None) if each.receipt is None)
        return run.is_live and (is_a_workflow or any(agent_id in (None, each) for each in unended))

    if not is_at_work() or not deliver(run, Letter(agent_id, None)):
        warn(f"{agent_id or run.id} is not running.")
        return
    while is_at_work():
        time.sleep(POLL_SECONDS / 4)
    warn(f"Stopped {agent_id or run.id}.")


def _stop_on_cluster(run: ClusterRun) -> None:
    from depute.cluster.closing import stop
    from depute.cluster.records import Records

    warn("Asking the workers to stop.")
    doubt = (
        "" if stop(Records(run.folder)) else " No worker has confirmed it, but each will stop once it looks."
    )
    warn(f"Stopped {run.id}.{doubt}")
