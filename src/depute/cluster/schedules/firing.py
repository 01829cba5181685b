"""The workflow that Temporal starts when a schedule is due. It sees only ids and numbers."""

from dataclasses import dataclass
from datetime import timedelta
from typing import cast

from temporalio import workflow
from temporalio.common import RetryPolicy

from depute.cluster.flow import FOREVER, Flow, Page
from depute.cluster.schedules.templates import run_id

_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=2), maximum_interval=timedelta(seconds=30))


@dataclass(frozen=True)
class Call:
    name: str
    template: str
    heartbeat_seconds: float


@workflow.defn(name="depute.firing")
class Firing:
    @workflow.run
    async def run(self, call: Call) -> None:
        """It lasts as long as its run, which is how Temporal knows to skip the next."""
        page: Page | None = await workflow.execute_activity(
            "begin",
            args=[call, run_id(call.name, workflow.info().workflow_start_time)],
            result_type=cast("type", Page | None),
            start_to_close_timeout=FOREVER,
            heartbeat_timeout=timedelta(seconds=call.heartbeat_seconds),
            retry_policy=_RETRIES,
        )
        if page:
            await workflow.execute_child_workflow(
                Flow.run,
                page,
                id=page.ticket.workflow_id,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,  # Only it can close its run.
            )
