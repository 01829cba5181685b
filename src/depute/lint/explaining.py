"""What the manual says of one rule, for those who have only the package."""

import re
from pathlib import Path

from depute.lint.rules import PAGE, RULES, check_id

_IN_WHEEL = Path(__file__).with_name("lint.md")
_IN_CHECKOUT = Path(__file__).parents[3] / PAGE
_LINK = re.compile(r"\[([^][]+)\]\([^()\s]+\)")


def explain(rule: str) -> str:
    """Raises `UsageError`."""
    check_id(rule)
    page = (_IN_WHEEL if _IN_WHEEL.exists() else _IN_CHECKOUT).read_text(encoding="utf-8")
    section = page.partition(f"\n### {rule}\n")[2].partition("\n##")[0]
    return f"{rule}: {RULES[rule].summary}\n\n" + _LINK.sub(r"\1", section).strip()
