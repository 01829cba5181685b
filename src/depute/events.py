"""The events of a run, under their public name."""

from depute.core.events import *  # noqa: F403
