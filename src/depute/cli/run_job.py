"""`depute run` as a workflow: over many items, or until the work passes."""

from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from depute.cli.jobs import Outcome
from depute.cli.model_job import ModelJob
from depute.cli.progress import ProgressView
from depute.cli.sweep_view import SweepView, outcome_of
from depute.core.model import Effort
from depute.runtime.api import Runtime
from depute.runtime.options import Options
from depute.workflows.each import SweepError, each
from depute.workflows.reduce import COMBINE, reduce
from depute.workflows.refine import Standard, see_through
from depute.workflows.shortfall import complaint, is_worth_reducing

if TYPE_CHECKING:
    from depute.cluster import papers


class RunJob(ModelJob, frozen=True, kw_only=True):
    agent: str
    task: str
    shared: str = ""
    """Piped input, for every item."""
    items: list[str] | None = None
    standard: Standard = Standard()
    reducer: str | None = None
    goal: str | None = None
    schema: Any = None
    """For what is printed: the reducer's report if there is one, and else the agent's."""
    effort: Effort | None = None

    @property
    def prints_json_lines(self) -> bool:
        return self.items is not None

    def under(self, options: Options) -> Self:
        return replace(super().under(options), effort=options.get("effort") or self.effort)

    def for_cluster(self, output_format: str) -> "papers.Job":
        from depute.cluster import papers

        names = ("agent", "task", "shared", "items", "standard", "reducer", "goal", "schema")
        return papers.Job(**{name: getattr(self, name) for name in names}, output_format=output_format)

    async def run(self, runtime: Runtime, view: ProgressView) -> Outcome:
        runtime.find(self.agent)
        for later in filter(None, [self.standard.judge, self.reducer]):
            await runtime.room(later)  # A wrong name or a missing key must show before any work is paid for.
        if self.items is not None:
            return await self._sweep(runtime, view, self.items)
        if self.standard.until:
            await runtime.vet_check(self.standard.until)
        last = await see_through(runtime, self.agent, self.task, self.standard, key="task", **self._terms)
        return outcome_of(last.report, complaint(last.failure, last.rounds) if last.failure else None, view)

    async def _sweep(self, runtime: Runtime, view: ProgressView, items: list[str]) -> Outcome:
        sweep = SweepView(view, len(items), runtime.id, is_reduced=bool(self.reducer))
        results = each(
            runtime, self.agent, self.task, items, shared=self.shared, standard=self.standard, **self._terms
        )
        try:
            async with aclosing(results):
                async for result in results:
                    sweep.show(result)
        except SweepError as error:
            runtime.stop()  # Every step has its answer, but the run has not finished.
            return sweep.conclude(halted_by=error.failure.cause)
        if not self.reducer or not is_worth_reducing(sweep.results):
            return sweep.conclude()
        goal = self.goal or COMBINE
        report = await reduce(runtime, self.reducer, self.task, sweep.results, goal=goal, output=self.schema)
        return sweep.conclude(combined=report)

    @property
    def _terms(self) -> dict[str, Any]:
        return {
            "output": None if self.reducer else self.schema,
            "model": self.model,
            "effort": self.effort,
        }
