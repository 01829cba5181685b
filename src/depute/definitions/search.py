"""Finding the agents that suit a request, by BM25 over SQLite's full-text index."""

import math
import re
import threading
import unicodedata
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from depute.core.agent import Agent
from depute.core.rules import fold
from depute.core.text import well_formed

if TYPE_CHECKING:
    import sqlite3

# These bound the work, whatever the size of a task or a file. A prompt opens by saying what the agent is.
_MAX_QUERY_CHARS = 4000
_MAX_QUERY_WORDS = 64
_MAX_DESCRIPTION_CHARS = 4000
_MAX_PROMPT_CHARS = 1000

# A whole word of the query counts 1.
_PAIR_WEIGHT = 0.3
_PREFIX_WEIGHT = 0.2
_MIN_PREFIX_CHARS = 4
# Catalogs repeat an agent, often under other names, and its copies would crowd out every alternative.
_COPY_WEIGHT = 0.5

_CREATE = "CREATE VIRTUAL TABLE agents USING fts5(name, description, prompt, content='', tokenize=porter)"
_INSERT = "INSERT INTO agents(rowid, name, description, prompt) VALUES (?, ?, ?, ?)"
_SCORE = "SELECT rowid, -bm25(agents, 3.0, 1.0, 1.0) FROM agents WHERE agents MATCH ?"

_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Thai, Lao, kana, Chinese and Hangul, in which spaces do not mark off words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}")
_STOP_WORDS = frozenset(
    _WORD.findall(
        """
        a about after all also am an and any are as at be been before being but by can could did do does for
        from had has have he her here his how i if in into is it its just me my no not of on or our out over
        please she should so some than that the their them then there these they this those to too up us very
        was we were what when where which while who why will with would you your 'd 'll 'm 're 's 't 've
        """
    )
)


class Index:
    """Costs nothing until the first search builds it. Threads may share one."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        self._agents = tuple(agents)
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def search(self, query: str, limit: int = 10) -> list[Agent]:
        """The best matches for any text, led by the agent that it names, if it is a name. Blocks."""
        query = _both_ends(query)
        scores = self._scores(query)
        self._demote_copies(scores)
        rows = dict.fromkeys([*self._named(query), *_best_first(scores)])
        return [self._agents[row] for row in rows][: max(0, limit)]

    def _named(self, query: str) -> list[int]:
        name = unicodedata.normalize("NFC", query.strip())
        folded = fold(name)
        rows = [row for row, agent in enumerate(self._agents) if folded and fold(agent.name) == folded]
        return sorted(rows, key=lambda row: self._agents[row].name != name)

    def _scores(self, query: str) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        with self._lock:
            for expression, weight in _expressions(query):
                self._database = self._database or self._build()
                for row, score in self._database.execute(_SCORE, (expression,)):
                    scores[row] += weight * score
        return {row: score * _breadth(self._agents[row].name) for row, score in scores.items()}

    def _demote_copies(self, scores: dict[int, float]) -> None:
        seen: set[str] = set()
        for row in _best_first(scores):
            agent = self._agents[row]
            marks = {agent.name, agent.description} - {""}
            if marks & seen:
                scores[row] *= _COPY_WEIGHT
            seen |= marks

    def _build(self) -> "sqlite3.Connection":
        import sqlite3

        database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close)
        with database:
            database.execute(_CREATE)
            database.executemany(_INSERT, ((row, *_columns(each)) for row, each in enumerate(self._agents)))
        return database


def _best_first(scores: dict[int, float]) -> list[int]:
    """A tie goes to the earlier agent, which has the higher precedence."""
    return sorted(scores, key=lambda row: (-scores[row], row))


def _breadth(name: str) -> float:
    """Each word of a name narrows the job, so `rust-build-fixer` needs a better match than `build-fixer`."""
    own = name.rpartition(":")[2]  # A plugin's name says nothing of that.
    return 1 / math.sqrt(len(_WORD.findall(_CAMEL_HUMP.sub(" ", own))) or 1)


def _both_ends(query: str) -> str:
    """A long task says what it wants before or after the material that it quotes."""
    half = _MAX_QUERY_CHARS // 2
    return query if len(query) <= _MAX_QUERY_CHARS else f"{query[:half]} {query[-half:]}"


def _expressions(query: str) -> Iterator[tuple[str, float]]:
    """A query a term, as FTS5 cannot weigh terms. They hold only quoted letters and digits, never syntax."""
    words = list(dict.fromkeys(_WORD.findall(_searchable(query))))
    words = [word for word in words if word not in _STOP_WORDS] or words
    if len(words) > _MAX_QUERY_WORDS:
        half = _MAX_QUERY_WORDS // 2
        words = words[:half] + words[-half:]
    for word in words:
        yield f'"{word}"', 1
        if len(word) >= _MIN_PREFIX_CHARS:
            yield f'"{word}"*', _PREFIX_WEIGHT
    for first, second in pairwise(words):
        yield f'NEAR("{first}" "{second}", 2)', _PAIR_WEIGHT


def _columns(agent: Agent) -> Iterator[str]:
    parts = _CAMEL_HUMP.sub(" ", agent.name)
    yield _searchable(agent.name if parts == agent.name else f"{agent.name} {parts}")
    # Unquoted descriptions often spell their line breaks out.
    yield _searchable(agent.description[:_MAX_DESCRIPTION_CHARS].replace("\\n", " "))
    yield _searchable(agent.prompt[:_MAX_PROMPT_CHARS])


def _searchable(text: str) -> str:
    """Text in which SQLite's tokenizer, which keeps only runs of letters and digits, finds every word."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", well_formed(text))
        text = _UNSPACED.sub(_overlapping_pairs, text)
    return text.casefold().replace("++", "pp ").replace("c#", "csharp ").replace("f#", "fsharp ")


def _overlapping_pairs(run: re.Match[str]) -> str:
    return "".join(f" {first}{second} " for first, second in pairwise(run[0]))
