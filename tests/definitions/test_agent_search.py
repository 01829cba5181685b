import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from depute.core.agent import Agent
from depute.definitions.search import Index

ROOT = Path(__file__).parents[2]
AGENTS = [
    Agent(name="tuner-notes", description="Notes on the tuner, the tuner's ways and tuner lore."),
    Agent(name="tuner", description="Makes slow queries fast."),
    Agent(name="HTMLFormChecker", description="Looks at pages."),
    Agent(name="pilot", description="Runs Kubernetes clusters.", prompt="You know Helm well."),
    Agent(name="native", description="Writes C++."),
    Agent(name="managed", description="Writes C#."),
    Agent(name="plain", description="Writes C."),
    Agent(name="shencha", description="负责代码审查和测试"),
    Agent(name="redacteur", description="Écrit un résumé.\\nTraduit."),
    Agent(name="proverka", description="Проверка кода"),
    Agent(name="+++", description="Broken \ud800 text\0."),
]
INDEX = Index(AGENTS)


def found(query, index=INDEX, **more):
    return [each.name for each in index.search(query, **more)]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("tuner", "tuner"),
        (" Tuner Notes\n", "tuner-notes"),
        ("+++", "+++"),
        ("why is this query so slow?", "tuner"),
        ("html forms", "HTMLFormChecker"),
        ("kube", "pilot"),
        ("helm", "pilot"),
        ("c++", "native"),
        ("C#", "managed"),
        ("请帮我审查这个", "shencha"),
        ("resume", "redacteur"),
        ("traduit", "redacteur"),
        ("ПРОВЕРКА", "proverka"),
        ('name: NOT "slow* (NEAR', "tuner"),
    ],
)
def test_the_best_match(query, best):
    assert found(query)[0] == best


@pytest.mark.parametrize("query", ["", " \n", "*", "-", "zeppelin", "the zeppelin"])
def test_nothing_matches(query):
    assert found(query) == []


@given(st.text(st.characters() | st.sampled_from('"*^:(){}+- \0\ud800')), st.integers(-1, 20))
@example("\u19b0 \u19b1", 5)  # Letters to Python, and separators to SQLite.
def test_any_text_is_a_query(query, limit):
    names = found(query, limit=limit)
    assert len(names) == len(set(names)) <= max(0, limit)


def test_a_huge_task_is_read_at_both_ends():
    log = " ".join(f"line{number}" for number in range(1_000_000))
    assert set(found(f"Kubernetes says: {log} Why so slow?")) == {"pilot", "tuner"}


def test_copies_leave_room_for_an_alternative():
    copies = [Agent(name=f"copy{number}", description="Audits licences.") for number in range(20)]
    index = Index([*copies, Agent(name="other", description="Audits licences and notices.")])
    assert found("licences", index, limit=3) == ["copy0", "other", "copy1"]


@pytest.mark.parametrize("general", ["build-fixer", "BuildFixer", "some-long-plugin:in-a-folder:build-fixer"])
def test_a_specialist_leads_only_when_its_specialty_is_asked_for(general):
    specialist = Agent(name="rust-cargo-build-fixer", description="Mends a build.")
    index = Index([*AGENTS, specialist, Agent(name=general, description="Mends a build of any kind.")])
    assert found("mend the build", index) == [general, specialist.name]
    assert found("mend the rust build", index) == [specialist.name, general]


def test_an_empty_index():
    assert found("anything", Index([])) == []


def test_threads_share_an_index():
    index = Index(AGENTS)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: found("helm", index), range(64))) == [["pilot"]] * 64


@pytest.mark.skipif(not (ROOT.parent / "shared/agent-files").is_dir(), reason="needs other people's files")
def test_routing_beats_plain_full_text_search():
    output = subprocess.check_output([sys.executable, ROOT / "benchmarks/routing.py"], text=True)
    plain, ours = map(int, re.findall(r"all (\d+)", output))
    assert ours > plain
