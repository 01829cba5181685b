"""What a provider's own web search found, as a list that owes nothing to the model's word."""

from msgspec import Struct

from depute.core.domains import is_wanted
from depute.core.errors import ModelError
from depute.core.messages import Text
from depute.core.model import Reply, WebQuery
from depute.core.text import printable

_REASON_SHOWN = 200


class Findings(Struct, frozen=True):
    titles: dict[str, str] | None
    """By address. None if no search succeeded."""
    summary: str = ""
    failure: str = ""


def listed(found: Findings, query: WebQuery, reply: Reply) -> Reply:
    if found.titles is None:
        reason = _line(found.failure)[:_REASON_SHOWN] or "the model answered without searching"
        raise ModelError(f"The web search failed: {reason}.")
    # Neither protocol takes both lists, and a gateway may drop either.
    kept = {url: title for url, title in found.titles.items() if is_wanted(url, query)}
    lines = [f"- {_line(title)}: {_line(url)}" if title else f"- {_line(url)}" for url, title in kept.items()]
    # A summary may draw on the pages that were ruled out.
    summary = found.summary.strip() if kept and len(kept) == len(found.titles) else ""
    text = "\n".join(lines) or "No results."
    return Reply((Text(f"{text}\n\nSummary:\n{summary}" if summary else text),), usage=reply.usage)


def _line(text: str) -> str:
    return printable(" ".join(text.split()))
