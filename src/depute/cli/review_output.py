"""A review, in each format that `depute review` prints."""

import json
from collections.abc import Iterator
from textwrap import indent
from typing import Any

from msgspec.structs import asdict

from depute.core.text import one_line
from depute.workflows.review import Change, Finding, Review, wording
from depute.workflows.review.markdown import as_markdown
from depute.workflows.review.sarif import as_sarif

_CODE_WIDTH = 200


def formatted(review: Review, output_format: str) -> str:
    if output_format == "sarif":
        return json.dumps(as_sarif(review), indent=2)
    return as_markdown(review) if output_format == "markdown" else "\n\n".join(_paragraphs(review))


def as_data(review: Review, change: Change) -> dict[str, Any]:
    verdict = {"recommendation": review.recommendation, "is_complete": review.is_complete}
    return {**verdict, **asdict(review), "base": change.base, "head": change.head}


def _paragraphs(review: Review) -> Iterator[str]:
    yield from map(_finding, review.findings)
    for heading, items in wording.leftovers(review):
        yield "\n".join([f"{heading}:", *(f"  {' '.join(each.split())}" for each in items)])
    yield "\n".join(filter(None, [wording.scope(review), wording.verdict(review)]))


def _finding(finding: Finding) -> str:
    """A model's words are indented, so that they cannot pass for a finding or a verdict."""
    code, fix = f"> {one_line(finding.code, _CODE_WIDTH)}", finding.fix and f"Fix: {finding.fix}"
    body = "\n".join(filter(None, [code, finding.scenario, fix, wording.caveat_on(finding)]))
    heading = f"{wording.place_of(finding)}: {finding.severity} ({wording.remark_on(finding)})"
    return f"{heading}\n{indent(body, '  ')}"
