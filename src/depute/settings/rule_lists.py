"""Permission rules from a list of text, in settings or in flags."""

from collections.abc import Iterable
from pathlib import Path

from depute.core.rules import PlacedRule, Rule, parse_rule, split_rules, with_nearest_tool


def place_rules(
    entries: Iterable[str], source: str, anchor: Path, *, restricts: bool
) -> tuple[PlacedRule, ...]:
    """Raises `ValueError`. A restriction on a misspelt tool binds the tool that was meant as well."""
    rules = [rule for entry in entries for rule in _parse(entry)]
    if restricts:
        rules += [with_nearest_tool(rule) for rule in rules]
    return tuple(PlacedRule(rule, source, anchor) for rule in dict.fromkeys(rules))


def _parse(entry: str) -> list[Rule]:
    try:
        parts = split_rules(entry)
    except ValueError:
        parts = [entry]  # One rule may hold a lone parenthesis, as `Bash(echo ")")` does.
    return [parse_rule(part) for part in parts]
