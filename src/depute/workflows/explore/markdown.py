"""An overview as Markdown, in which text from a model or a file name is only ever text."""

import re
from collections.abc import Collection, Iterable

from depute.core.markdown import code_span, inert, inert_line
from depute.core.text import counted, first_few
from depute.reports.places import CITATION
from depute.workflows.explore.diagram import as_mermaid
from depute.workflows.explore.overview import Explored, Overview, Part

_MARK = " (unverified)"
_MOST_NAMES = 12
_CODE_OR_CITATION = re.compile(rf"(?P<fence>```(?s:.*?)(?:```|\Z))|(?P<code>`[^`\n]+`)|{CITATION.pattern}")


def as_markdown(overview: Overview) -> str:
    doubted = dict.fromkeys(each.ref for each in overview.citations if each.verdict == "unverified")
    parts, links = overview.parts, overview.links
    blocks = [
        f"# {inert_line(overview.question or 'Overview')}",
        *(f"**Incomplete.** {inert_line(gap)}" for gap in overview.gaps),
        inert(_marked(overview.summary, doubted)).strip(),
        f"```mermaid\n{as_mermaid(parts, links)}\n```" if parts or links else "",
        _section("Parts", (_part(each, doubted) for each in parts)),
        _section("Unverified citations", map(code_span, filter(str.strip, doubted))),
        _section("Areas", map(_area, overview.areas)),
        _section("Left out", _left_out(overview)),
    ]
    return "\n\n".join(filter(None, blocks))


def _section(heading: str, items: Iterable[str]) -> str:
    listed = "\n".join(f"- {item}" for item in items)
    return listed and f"## {heading}\n\n{listed}"


def _part(part: Part, doubted: Collection[str]) -> str:
    place = code_span(part.where.strip("` ")) if part.where.strip("` ") else "no place given"
    mark = _MARK if part.where in doubted else ""
    name = inert_line(part.name) or "unnamed"
    return f"**{name}**, {place}{mark}: {inert_line(_marked(part.role, doubted))}".rstrip()


def _marked(text: str, doubted: Collection[str]) -> str:
    """With each citation as code, and a mark after those that failed."""

    def shown(match: re.Match[str]) -> str:
        if match["fence"]:
            return match[0]
        is_doubted = any(each[0] in doubted for each in CITATION.finditer(match[0]))
        return (match["code"] or f"`{match[0]}`") + (_MARK if is_doubted else "")

    return _CODE_OR_CITATION.sub(shown, text)


def _area(area: Explored) -> str:
    remark = "" if area.tool_calls else "; its explorer looked at none"
    return f"{_some(area.paths)} ({counted(area.files, 'file')}{remark})"


def _left_out(overview: Overview) -> list[str]:
    named = [
        f"{reason[0].upper()}{reason[1:]}: {_some(names)}" for reason, names in overview.left_out.items()
    ]
    denied = f"Covered by a Read rule: {counted(overview.denied, 'file')}"
    return [*named, denied] if overview.denied else named


def _some(names: Iterable[str]) -> str:
    return first_few(list(map(code_span, names)), _MOST_NAMES)
