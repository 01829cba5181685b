"""From a run's journals to its page."""

import time
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from msgspec import Struct

from depute.core.errors import UsageError
from depute.core.version import VERSION
from depute.journal.file import read_journal
from depute.journal.runs import Run
from depute.views.board import Activity, Board
from depute.views.page.detail import Describer
from depute.views.page.document import data_block, frame
from depute.views.page.dossier import Dossier
from depute.views.page.periods import periods_of
from depute.views.page.scrubbing import Scrubber, laid_out
from depute.views.page.shapes import Index, Outcome, Result, Row, Span
from depute.views.transcript import Asked, End


class Subject(Struct, frozen=True, kw_only=True):
    run: Run
    status: str
    outcome: Outcome | None = None
    agent_id: str | None = None
    """Only this agent and its descendants."""


def build_page(subject: Subject, secrets: Collection[str]) -> Iterator[bytes]:
    """The page, in pieces. It blocks, and holds one transcript at a time."""
    warnings: list[str] = []
    run, board = subject.run, Board.of(subject.run, warnings.append)
    agents, now = _chosen(board, subject.agent_id), time.time()
    scrubber, rows = Scrubber(secrets), []
    describer = Describer(scrubber)
    before, after = frame()
    yield before
    for agent in agents:
        # No further than the board read, since a live journal grows and a damaged one breaks off.
        dossier = Dossier(islice(read_journal(run.journal(agent.id)), agent.stored_events))
        rows.append(_row(agent, dossier, describer, now))
        yield data_block("detail", scrubber.json(describer.detail(agent, dossier)))
    outcome = None if subject.agent_id else subject.outcome
    tops = 1 if subject.agent_id else len(board.tops)
    index = Index(
        run=run.id,
        is_subtree=bool(subject.agent_id),
        title=(tops == 1 and rows[0].about) or f"Run {run.id}",
        status=agents[0].status if subject.agent_id else subject.status,
        made=now,
        version=VERSION,
        warnings=warnings,
        result=_result(outcome, describer) if outcome else None,
        periods=periods_of(span for row in rows for span in row.stretches),
        rows=rows,
    )
    yield data_block("index", scrubber.json(index))
    yield after


def _chosen(board: Board, agent_id: str | None) -> list[Activity]:
    if agent_id and agent_id not in board.agents:
        raise UsageError(f"The journal of agent {agent_id} holds nothing to show.")
    return list(board.agents[agent_id].subtree() if agent_id else board)


def _result(outcome: Outcome, describer: Describer) -> Result | None:
    if not (outcome.text or outcome.data or outcome.error):  # As after a sweep with no reducer.
        return None
    data = None if outcome.data is None else laid_out(outcome.data)
    render = describer.markdown if outcome.is_markdown else describer.plain
    return Result(render(outcome.text), data, outcome.error)


def _row(agent: Activity, dossier: Dossier, describer: Describer, now: float) -> Row:
    entries, receipt = dossier.transcript.entries, agent.receipt
    # The board's copy of the task is cut, perhaps in the middle of a key.
    task = next((each.text for each in entries if isinstance(each, Asked)), "")
    has_reported = any(isinstance(each, End) for each in entries)
    stretches = [(each.began, each.ended or now) for each in agent.stretches]

    def with_the_open_one(spans: list[Span], since: float | None) -> list[Span]:
        return _rounded(spans if since is None else [*spans, (since, stretches[-1][1])])

    return Row(
        id=agent.id,
        parent=agent.parent,
        name=describer.title(agent.name),
        about=describer.title(agent.errand.description or task),
        model=agent.model,
        color=agent.color if isinstance(agent.color, str) else None,
        status=agent.status,
        cause=receipt.cause if receipt else None,
        known_usd=dossier.lifetime.known_usd,
        is_unpriced=dossier.lifetime.is_unpriced,
        tokens=agent.bill.usage.total_tokens,
        saved=dossier.lifetime.tokens_saved if has_reported and not agent.is_main else None,
        unverified=len(receipt.unverified) if receipt else 0,
        stretches=_rounded(stretches),
        queued=with_the_open_one(dossier.queued, dossier.queued_since),
        requests=with_the_open_one(dossier.requests, dossier.asking_since),
    )


def _rounded(spans: Iterable[Span]) -> list[Span]:
    """To the millisecond. A clock that was set back makes no span negative."""
    return [(round(began, 3), round(max(began, ended), 3)) for began, ended in spans]
