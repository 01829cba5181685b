"""How Claude Code reads frontmatter that is not valid YAML.

It quotes each top-level value that has one of YAML's marks in it, turns leading tabs into spaces, and parses
again. That mends `description: For: this`, but breaks a `|` block, and makes a comment part of its value.
"""

import json
import re
from contextlib import suppress
from functools import lru_cache

from depute.definitions.definition import RejectedError
from depute.definitions.yaml_values import YamlReader
from depute.lint.subject import Subject

_SETTING = re.compile(r"([A-Za-z_-]+):[ \t]+(\S.*)")
_MARK = re.compile(r"[][{}*&#!|>%@`]|: ")


@lru_cache(maxsize=2)  # A trial of `--fix` compares two.
def second_reading(subject: Subject) -> dict[int, list[object]]:
    """By line, the values that it finds where depute finds one entry. There are none where it fails."""
    if subject.is_valid_yaml or not subject.document:
        return {}
    lines, first = subject.document.frontmatter.split("\n"), subject.document.first_line
    reader = YamlReader(subject.limits)
    found: dict[int, list[object]] = {entry.line: [] for entry in subject.entries}
    with suppress(RejectedError):
        for entry in subject.entries:
            text = "\n".join(_requoted(lines[number - first]) for number in subject.span(entry))
            found[entry.line] = [value for *_, value in reader.pairs(text, entry.line) or ()]
    return found


def _requoted(line: str) -> str:
    if not (setting := _SETTING.fullmatch(line)):
        return re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), line)
    key, value = setting[1], setting[2].rstrip()
    ends = value[0] + value[-1]
    is_whole = ends in ('""', "''") or (ends == "[]" and YamlReader().pairs(line, 1))
    return (
        line
        if is_whole or not _MARK.search(setting[2])
        else f"{key}: {json.dumps(value, ensure_ascii=False)}"
    )
