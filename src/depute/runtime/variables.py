"""Claude Code's variables for bundled agents, the window and effort, and those that have no effect."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import get_args

from depute.core.model import Effort
from depute.definitions.values import compact_window

SEARCHERS = ("Explore", "Plan")
EFFORT = "CLAUDE_CODE_EFFORT_LEVEL"

_WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
_NOT_APPLIED = {
    "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": f"to compact sooner, set {_WINDOW}",
    "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "depute waits for every subagent, unless --timeout ends the run",
}


def switch(environ: Mapping[str, str], variable: str) -> bool | None:
    """None when the variable is not set."""
    value = environ.get(variable, "").strip().lower()
    return value not in ("0", "false", "no", "off") if value else None


def is_switched_off(environ: Mapping[str, str], bundled: str) -> bool:
    """Whether no model may start this bundled agent."""
    return bool(
        switch(environ, "CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS")
        or (bundled in SEARCHERS and switch(environ, "CLAUDE_CODE_DISABLE_EXPLORE_PLAN_AGENTS"))
    )


def lowered_window(environ: Mapping[str, str], window: int, in_file: int | None) -> int:
    """The variable beats an agent's `autoCompactWindow`. Neither raises the model's window."""
    with suppress(KeyError, ValueError):
        return min(window, compact_window(environ[_WINDOW]))
    return min(window, in_file or window)


def notices(environ: Mapping[str, str]) -> Iterator[str]:
    for variable, why in _without_effect(environ):
        if environ.get(variable, "").strip():
            yield f"{variable} has no effect: {why}."


def _without_effect(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    yield from _NOT_APPLIED.items()
    if environ.get(EFFORT, "").strip().lower() not in (*get_args(Effort), "auto"):
        yield EFFORT, f"it must be one of {', '.join(get_args(Effort))}"
    try:
        compact_window(environ.get(_WINDOW, ""))
    except ValueError as error:
        yield _WINDOW, f"it must be {error}"
