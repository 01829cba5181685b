"""Permission rules from a list of text, in settings or in flags."""

import re
from collections.abc import Iterable
from pathlib import Path

from depute.core.rules import PlacedRule, Rule, parse_rule, split_rules, with_nearest_tool


def place_rules(
    entries: Iterable[str], source: str, anchor: Path, *, restricts: bool
) -> tuple[PlacedRule, ...]:
    """Raises `ValueError`. A restriction on a misspelt tool binds the tool that was meant as well."""
    rules = [rule for entry in entries for each in _parse(entry) for rule in _one_by_one(each, restricts)]
    if restricts:
        rules += [with_nearest_tool(rule) for rule in rules]
    return tuple(PlacedRule(rule, source, anchor) for rule in dict.fromkeys(rules))


def _one_by_one(rule: Rule, restricts: bool) -> list[Rule]:
    """People write `Bash(git log:*, git diff:*)`. A restriction binds as a list and as written."""
    if rule.specifier is None:
        return [rule]
    pieces = [piece.strip() for piece in re.findall(r"(?:\{[^{}]*\}|[^,])+", rule.specifier)]
    if restricts:
        unlabelled = (re.sub(r"^(file_path|path|command)\s*:\s*(?!\*$)", "", piece) for piece in pieces)
        return [rule, *(Rule(rule.tool, piece) for piece in unlabelled if piece)]
    is_list = pieces and all("*" in piece and piece.strip("*") for piece in pieces)
    return [Rule(rule.tool, piece) for piece in pieces] if is_list else [rule]


def _parse(entry: str) -> list[Rule]:
    try:
        parts = split_rules(entry)
    except ValueError:
        parts = [entry]  # One rule may hold a lone parenthesis, as `Bash(echo ")")` does.
    return [parse_rule(part) for part in parts]
