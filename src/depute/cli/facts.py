"""Named facts about an agent or a machine, for a person to read."""

from typing import Any

from depute.cli.terminal import say_fields
from depute.core.settings import Limits


def limits_in_force(limits: Limits, own_budget: float | None) -> dict[str, float | None]:
    return {
        "max_turns": limits.max_turns,
        "max_budget_usd": min(own_budget or limits.max_budget_usd, limits.max_budget_usd),
        "max_tokens": limits.max_tokens,
        "timeout": limits.timeout,
    }


def say_facts(facts: dict[str, Any]) -> None:
    say_fields(
        [
            (name.replace("_", " "), _in_words(value))
            for name, value in facts.items()
            if value not in (None, [])
        ]
    )


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{name} {each}" for name, each in value.items() if each is not None)
    if isinstance(value, list):
        return ("\n" if any(" " in each or "/" in each for each in value) else ", ").join(value)
    return str(value)
