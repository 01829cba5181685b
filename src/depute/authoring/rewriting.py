"""Setting fields of an agent file, and leaving every other byte."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from depute.authoring.spelling import Fields, field_line
from depute.core.errors import UsageError
from depute.core.replacing import rewrite_file
from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.definition import Definition
from depute.definitions.keys import PROSE, field_for
from depute.definitions.loading import load_claude
from depute.lint.finding import Edit
from depute.lint.fixing import edited
from depute.lint.subject import Subject

_REMARK = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|[^ \t]|[ \t]++(?!#))*+([ \t]+#.*)""")


def set_fields(definition: Definition, fields: Fields) -> bool:
    """Sets the description, tools or model. False if the file said so already. Raises `UsageError`."""
    subject = Subject(definition)
    remedy = "so it was left alone. Run `depute agents edit` without flags to open it."
    if not subject.is_claudes:
        raise UsageError(f"{subject.path} is in the {definition.format} format, {remedy}")
    if not subject.document:
        raise UsageError(f"{subject.path} has no frontmatter that can be read, {remedy}")
    data = with_fields(subject.data, fields, subject.limits)
    new = read_back(data, subject.file.name, subject.limits).agent
    # A rejected file has no meaning to keep, but must not come back to life with other values.
    if (meant := subject.agent or new) and new != replace(meant, **fields):
        raise UsageError(f"{subject.path} would not then mean what you asked for, {remedy}")
    if data != subject.data:
        rewrite_file(subject.file, subject.data, data)
    return data != subject.data


def read_back(data: bytes, file_name: str, limits: Limits = DEFAULT_LIMITS) -> Definition:
    """What a file of the user's own would mean."""
    return load_claude(Path(file_name), "user", data, limits)


def with_fields(data: bytes, fields: Fields, limits: Limits = DEFAULT_LIMITS) -> bytes:
    """Changes nothing where there is no frontmatter."""
    for field, value in fields.items():
        if (subject := Subject.of(Path("agent.md"), "user", data, limits)).document:
            for edit in reversed(list(_edits(subject, field, value))):
                data = edited(data, edit)
    return data


def _edits(subject: Subject, field: str, value: object) -> Iterator[Edit]:
    """The first entry for the field gets the value, and any others go. Comments stay."""
    lines = subject.lines
    neighbour = lines[subject.entries[0].line - 1] if subject.entries else ""
    new = neighbour.removesuffix(neighbour.lstrip()) + field_line(field, value)
    spans = [subject.span(entry) for entry in subject.entries if field_for(entry.key) == field]
    if not spans:
        last = subject.front_lines.stop - 1
        yield Edit(last, 1, (lines[last - 1], new))
    for span in spans:
        first, *rest = lines[span.start - 1 : span.stop - 1]
        if field in PROSE:  # There, a `#` is part of the text.
            remark, rest = None, []
        else:
            remark = _REMARK.fullmatch(first)
        setting = [new + (remark[1] if remark else "")] if span is spans[0] else []
        yield Edit(span.start, len(span), (*setting, *(each for each in rest if each.lstrip()[:1] in "#")))
