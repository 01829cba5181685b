"""`depute explore`, as a job that `depute resume` can run again."""

import sys

import msgspec

from depute.cli.jobs import Outcome
from depute.cli.model_job import ModelJob
from depute.cli.progress import ProgressView
from depute.runtime.api import Runtime
from depute.workflows.explore import as_markdown, as_mermaid, explore


class ExploreJob(ModelJob, frozen=True, kw_only=True):
    question: str | None
    explorers: int

    async def run(self, runtime: Runtime, view: ProgressView) -> Outcome:
        overview = await explore(
            runtime,
            self.question,
            explorers=self.explorers,
            model=self.model,
            on_progress=view.count,
        )
        text, gaps = as_markdown(overview), overview.gaps
        if is_rendered := view.output_format == "text" and sys.stdout.isatty():
            with view.paused():
                _render(text)
        return Outcome(
            text=text,
            data=msgspec.to_builtins(overview) | {"diagram": as_mermaid(overview.parts, overview.links)},
            error="\n".join(["The overview is incomplete.", *gaps]) if gaps else None,
            is_printed=is_rendered,
        )


def _render(markdown: str) -> None:
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(markdown, code_theme="ansi_dark", hyperlinks=False))
