"""Measures how often agent search puts the right agent among its first ten.

    python -m benchmarks routing [FOLDER]

FOLDER holds agent files under `claude/`, and `routing.tsv`, which pairs a request with the agent that a
catalog's authors name for it. All the files are searched together, and any agent of the right name counts.
Search is tuned on the odd rows, counted from the first request. The even rows are held out.
"""

import argparse
import csv
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path

from depute.core.agent import Agent
from depute.definitions.loading import load_file
from depute.definitions.search import Index

Search = Callable[[str], list[Agent]]


def plain_search(agents: list[Agent]) -> Search:
    """The baseline: FTS5 with stemming, on name and description."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE agents USING fts5(name, description, tokenize=porter)")
    database.executemany(
        "INSERT INTO agents VALUES (?, ?)", [(each.name, each.description) for each in agents]
    )

    def search(request: str) -> list[Agent]:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", request))
        rows = database.execute("SELECT rowid FROM agents(?) ORDER BY rank LIMIT 10", (words,))
        return [agents[row - 1] for (row,) in rows]

    return search


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared/agent-files"
    )
    folder = parser.parse_args().folder
    if not (folder / "routing.tsv").is_file():
        parser.exit(message=f"Skipped: {folder} has no routing.tsv. Name a folder that has.\n")
    with (folder / "routing.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    definitions = [load_file(path, "user") for path in sorted((folder / "claude").rglob("*.md"))]
    agents = [each.agent for each in definitions if each.agent]

    print(f"{len(rows)} requests, {len(agents)} agents")
    for label, search in (("plain FTS5", plain_search(agents)), ("depute", Index(agents).search)):
        hits = [any(each.name == row["agent"] for each in search(row["request"])) for row in rows]
        print(f"{label:10}  odd {share(hits[::2])}  even {share(hits[1::2])}  all {share(hits)}")


if __name__ == "__main__":
    main()
