"""The checks that need only the record of a run."""

import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os.path import normpath
from pathlib import Path

from depute.core.receipt import Report
from depute.core.rules import Rule
from depute.core.text import clip_middle, counted, first_few
from depute.evals.expectations import EVERY_FILE, Expect, Place, compiled, path_spec
from depute.evals.results import Check, Result
from depute.reports.places import CITATION
from depute.reports.sights import span_of

SEARCH_SECONDS = 5
_FEW = 8


def on_status(expect: Expect, report: Report) -> Check:
    ending = f"it is {report.status}" + (f" ({report.cause}). {report.error}" if report.cause else "")
    return Check.of("status", " or ".join(expect.status), None if report.status in expect.status else ending)


def on_result(expect: Expect, result: Result, copy: Path, files: Collection[str]) -> Iterator[Check]:
    """`files` has the names of those in the copy."""
    yield from _on_text(expect, result)
    yield from _on_citations(expect, result, copy, files)
    yield from _on_files(expect, result)
    yield from _on_calls(expect, result)
    yield from _on_sizes(expect, result)


def _on_text(expect: Expect, result: Result) -> Iterator[Check]:
    text, folded = result.report, result.report.casefold()
    for each in expect.contains:
        yield Check.of("contains", each, None if each.casefold() in folded else "the report lacks it")
    for each in expect.not_contains:
        yield Check.of("not_contains", each, "the report has it" if each.casefold() in folded else None)
    for key, patterns in (("matches", expect.matches), ("not_matches", expect.not_matches)):
        yield from (_on_pattern(key, each, text) for each in patterns)
    if expect.schema:
        fits = result.status == "completed" or result.output is not None
        yield Check.of("schema", "fits", None if fits else "no report fitted it")


def _on_pattern(key: str, pattern: str, text: str) -> Check:
    try:
        with _computing_for_at_most(SEARCH_SECONDS):
            match = compiled(pattern).search(text)
    except TimeoutError:
        return Check(key, pattern, "error", f"the search took over {SEARCH_SECONDS} s. Nest fewer repeats")
    if key == "matches":
        return Check.of(key, pattern, None if match else "nothing in the report matches")
    return Check.of(key, pattern, f"the report has {clip_middle(match[0], 200, '...')!r}" if match else None)


@contextmanager
def _computing_for_at_most(seconds: float) -> Iterator[None]:
    """Only a signal can end a search that backtracks, and until then it holds up every case."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _on_citations(expect: Expect, result: Result, copy: Path, files: Collection[str]) -> Iterator[Check]:
    lines = (each for each in result.citations if each.verdict == "verified" and each.kind == "line")
    verified = [each.ref.removeprefix(f"{copy}/") for each in lines]
    if expect.citations:
        unseen = first_few([each.ref for each in result.citations if each.verdict == "unverified"], _FEW)
        yield Check.of("citations", expect.citations, unseen and f"the agent never saw {unseen}")
    for place in expect.cites:
        fault = f"the verified citations are: {first_few(verified, _FEW) or 'none'}"
        holds = any(_cites(each, place, files) for each in verified)
        yield Check.of("cites", place.written, None if holds else fault)


def _cites(ref: str, place: Place, files: Collection[str]) -> bool:
    if not (match := CITATION.fullmatch(ref)):
        return False
    lines = span_of(match["first"], match["last"])
    overlaps = not place.lines or (lines.start < place.lines.stop and place.lines.start < lines.stop)
    return overlaps and _means(normpath(match["path"]), place.path, files)


def _means(cited: str, wanted: str, files: Collection[str]) -> bool:
    """A report may leave out a path's leading folders, unless another file ends the same way."""

    def fits(name: str) -> bool:
        return f"/{name}".replace(" ", "/").endswith(f"/{cited}".replace(" ", "/"))

    return cited == wanted or (fits(wanted) and not any(fits(each) for each in files if each != wanted))


def _on_files(expect: Expect, result: Result) -> Iterator[Check]:
    for key, globs in (("changed", expect.changed), ("unchanged", expect.unchanged)):
        for glob in globs:
            matched = list(filter(path_spec(glob).match_file, result.changed_files))
            fault = f"it changed {first_few(matched or result.changed_files, _FEW) or 'nothing'}"
            holds = bool(matched) == (key == "changed")
            yield Check.of(key, "true" if glob == EVERY_FILE else glob, None if holds else fault)


def _on_calls(expect: Expect, result: Result) -> Iterator[Check]:
    ran, called = result.tools_used, (*result.tools_used, *result.tools_failed)
    for tool in expect.tools_used:
        holds = any(map(Rule(tool).names, ran))
        yield Check.of("tools_used", tool, None if holds else f"it used {', '.join(ran) or 'none'}")
    for tool in expect.tools_not_used:
        yield Check.of(
            "tools_not_used", tool, "it was called" if any(map(Rule(tool).names, called)) else None
        )
    reached = f"the work went to {', '.join(result.delegated_to) or 'no other agent'}"
    for key, agents in (("delegates_to", expect.delegates_to), ("not_delegates_to", expect.not_delegates_to)):
        for agent in agents:
            holds = (agent in result.delegated_to) == (key == "delegates_to")
            yield Check.of(key, agent, None if holds else reached)


def _on_sizes(expect: Expect, result: Result) -> Iterator[Check]:
    if (most := expect.max_cost_usd) is not None:
        if (cost := result.cost_usd) is None:
            yield Check("max_cost_usd", str(most), "error", "the model has no price. Give it one in settings")
        else:
            yield Check.of("max_cost_usd", most, f"it cost ${cost:.4f}" if cost > most else None)
    if (most := expect.max_turns) is not None:
        yield Check.of("max_turns", most, f"it took {result.turns}" if result.turns > most else None)
    if (most := expect.max_report_ratio) is not None:
        fault = f"it returned {counted(result.tokens_returned, 'token')} and read {result.tokens_read:,}"
        holds = result.tokens_returned <= most * result.tokens_read
        yield Check.of("max_report_ratio", most, None if holds else fault)
