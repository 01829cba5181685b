"""Finding the agents that suit a request."""

import re
import threading
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING

from depute.core.agent import Agent

if TYPE_CHECKING:
    import sqlite3


class Index:
    """Built by the first search. Threads may share one."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        self._agents = tuple(agents)
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def search(self, query: str, limit: int = 10) -> list[Agent]:
        words = re.findall(r"[^\W_]+", query[:4000])[:64]
        if not words:
            return []
        with self._lock:
            self._database = self._database or self._build()
            rows = self._database.execute(
                "SELECT rowid FROM agents WHERE agents MATCH ? ORDER BY rank LIMIT ?",
                (" OR ".join(f'"{word}"' for word in words), limit),
            )
            return [self._agents[row] for (row,) in rows]

    def _build(self) -> "sqlite3.Connection":
        import sqlite3

        database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close)
        database.execute("CREATE VIRTUAL TABLE agents USING fts5(name, description, tokenize=porter)")
        database.executemany(
            "INSERT INTO agents(rowid, name, description) VALUES (?, ?, ?)",
            ((row, each.name, each.description) for row, each in enumerate(self._agents)),
        )
        return database
