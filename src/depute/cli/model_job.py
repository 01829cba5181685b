"""A job in which `--model` beats its agents' own, as it does for `depute run`."""

from typing import Self

from msgspec.structs import replace

from depute.cli.jobs import Job
from depute.runtime.options import Options


class ModelJob(Job, frozen=True, kw_only=True):
    takes_main_model: bool = False

    @property
    def model(self) -> str | None:
        """What to start its agents with."""
        return "inherit" if self.takes_main_model else None

    def under(self, options: Options) -> Self:
        return replace(self, takes_main_model=self.takes_main_model or "model" in options)
