"""Finding the code that a report presents as existing. A false alarm costs a request, so doubt is silence."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from depute.reports.places import CITATION, FILE_NAME

_FENCE = re.compile(r"(?m)^[ \t]*+(`{3,}+|~{3,}+)([^`\n]*+)\n((?s:.*?))(?:^[ \t]*+\1[`~]*+[ \t\r]*+$|\Z)")
_HEADING = re.compile(r"(?m)^#{1,6} .*")
_SENTENCE_END = re.compile(r"(?<=[.;!?])(?<!e\.g\.)(?<!i\.e\.)\**\s+|\n")
_SPAN = re.compile(r"`([^`\n]++)`")
_COMMENT = re.compile(r"(?:#|//|/\*|--|<!--)")

_EXISTS = re.compile(r"(?i)\b(?:current|existing|original|offending|reads\b|lines? \d)|^\W*before\W*$")
# A sentence that describes opens with its subject or a place. One that opens otherwise may give an order.
_DESCRIBES = re.compile(r"(?i)[\W\d]*+(?:the|this|it|here|code|evidence|(?:\S++ ){1,3}(?:is|are))\b")
_LOCATES = re.compile(
    r"(?i)[\W\d]*+(?:(?:in|at|from|see|found|file|location|where|before)\b|\w*[_./`]"
    # A finding's label and its place, with nothing after them that could turn to a remedy.
    r"|(?:bug|problem|issue|flaw|error|leak|race|typo|off-by-one|critical|high|medium|low|warning"
    r"|defined|declared|implemented|located|used|called|raised)\W++(?:(?:in|at)\W++)?[\w./-]++:\d[\W\d]*+$)"
)
_NOT_A_QUOTE = re.compile(
    # Advice.
    r"(?i)\b(?:should|could|would|will|must|needs?|want|instead|better|suggest\w*|propos\w+|recommend\w*"
    r"|consider|prefer|try|fix|corrected|becomes?|missing|lacks|new (?:file|code|version|test))\b"
    r"|['\u2019](?:d|ll)\b|^\W*(?:after|new)\b|\(new\b"
    # An illustration.
    r"|\b(?:e\.g|examples?|usage|something like|such as|pseudo\w*|sketch|simplified|roughly|essentially"
    r"|like so|effectively|equivalent|output|repro\w*)\b|^\W*(?:calling|running|passing)\b"
    # An order: a verb that opens a clause.
    r"|(?:^|[,:\u2013\u2014]| -|\bthen|\bto|\bcan)[\W\d]{0,9}\b(?:add|append|call|change|create|extend"
    r"|extract|guard|insert|make|move|pass|put|refactor|register|replace|rewrite|run|set|switch|update"
    r"|use|wrap|write) |[,\u2014] (?!in|at|and|but|so|from|with|where)[a-z]++(?<!s) (?:the|an?|it) "
)
_PROPOSES = re.compile(r"(?i)\b(?:step|phase|fix|suggest|propos|recommend|example|usage|new\b)")
_PLAN = re.compile(r"(?im)^#{1,6} .*\bplan\b")
_STARTS_A_FIX = re.compile(r"(?i)(?:#|//|--)\W*+(?:after|fix|should|better|good|new|add|suggest|propos)")
_SHELLS = ("sh", "bash", "shell", "zsh", "console", "text")
_DIAGRAM_OR_SESSION = re.compile(r"(?m)^[ \t]*+(?:\$ |>>> |->|[\u2190-\u21ff\u2500-\u257f])")

_VERBS = "is|has|reads|says|sets|does|uses|runs|checks|tests|contains|defines|declares|shows|computes|calls"
_BEFORE_CODE = re.compile(rf"[\s`*):,\u2013\u2014-]*+(?:(?:which|it|still|now|only) )?(?:({_VERBS}):? )?")
_AFTER_CODE = re.compile(r"[\s*(\u2013\u2014-]*+(?:(?:at|in|on|from|see) )?[`*\[]*+")
_STATEMENT = re.compile(r"^(?:return|raise|throw|if|while|for|import|from|assert|except) |^[^(]* [-+*|:]?= ")
_EXPRESSION = re.compile(r"^[^(]*(?:=| [<>] )")
_CONDITION = re.compile(r"(?i)\b(?:when(?:ever)?|if|unless|with|without|no|given|until)\W*$")


def quotes_in(report: str) -> Iterator[list[str]]:
    """Each quote as its lines of code, stripped."""
    position, proposing, is_plan = 0, False, bool(_PLAN.search(report))
    for fence in _FENCE.finditer(report):
        prose, position = report[position : fence.start()], fence.end()
        if headings := _HEADING.findall(prose):
            proposing = is_plan or bool(_PROPOSES.search(headings[-1]))
        yield from _inline(prose)
        lines = _block(prose.rstrip()[-500:], fence[2].strip(), fence[3], proposing)
        if code := [line for line in lines if re.search(r"\w", line) and not _COMMENT.match(line)]:
            yield code
    yield from _inline(report[position:])


def _block(lead: str, info: str, body: str, proposing: bool) -> list[str]:
    sentence = _SENTENCE_END.split(lead)[-1]
    lines = [line.strip() for line in body.strip().split("\n")]
    label = f"{info} {lines[0] if _COMMENT.match(lines[0]) else ''}"
    if info in ("diff", "patch"):
        # Whatever a diff proposes, it says that the other lines are there now.
        kept = [line for line in lines if not line.startswith(("+", "@@", "diff ", "index ", "\\"))]
        return kept if FILE_NAME.search(f"{lead} {label}") else []
    if _NOT_A_QUOTE.search(_SPAN.sub("_", sentence)) or _DIAGRAM_OR_SESSION.search(body) or info == "mermaid":
        return []
    if info in _SHELLS and not re.search(r"\.sh:\d", sentence + label):
        return []
    if _EXISTS.search(sentence) or (not proposing and _is_placed(lead, sentence, label)):
        return list(takewhile(lambda line: not _STARTS_A_FIX.match(line), lines))
    return []


def _is_placed(lead: str, sentence: str, label: str) -> bool:
    if FILE_NAME.search(label):
        return True
    if FILE_NAME.search(sentence):
        return any(opening.match(sentence) for opening in (_LOCATES, _DESCRIBES, _HEADING))
    return bool(_DESCRIBES.match(sentence) and _citations(lead))


def _citations(text: str) -> list[re.Match[str]]:
    return [match for match in CITATION.finditer(text) if FILE_NAME.search(match["path"])]


def _inline(prose: str) -> Iterator[list[str]]:
    for line in prose.split("\n"):
        places = _citations(line) if "`" in line else []
        spans = [span for span in _SPAN.finditer(line) if not CITATION.search(span[1])] if places else []
        for left, right in pairwise(sorted(places + spans, key=re.Match.start)):
            span, link = (left, _AFTER_CODE) if left.re is _SPAN else (right, _BEFORE_CODE)
            gap = link.fullmatch(line, left.end(), right.start())
            if not gap or left.re is right.re:
                continue
            before = _SENTENCE_END.split(line[max(0, span.start() - 80) : span.start()])[-1]
            # Without a verb, `n == 0` or `limit=0` is as likely a case under discussion as a quote.
            is_code = _STATEMENT.search(span[1]) or (gap.lastindex and _EXPRESSION.search(span[1]))
            if is_code and not _NOT_A_QUOTE.search(before) and not _CONDITION.search(before):
                yield [span[1].strip()]
