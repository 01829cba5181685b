"""Reading git's patches of any two texts, with git as the judge."""

import subprocess

import pytest

from depute.tui.agents.patch import Patch
from depute.workflows.review.diff import as_text, hunks_in, lines_in
from tests.support.agents import write
from tests.support.fuzzing import fuzzed, mutated, shown

TEXT = "".join(f"line {number}\n" for number in range(24))
WORDS = (
    "\n@@ -1 +1 @@\n",
    "\ndiff --git a/a b/a\n",
    "\n-- a\n",
    "\n++ b\n",
    "\n\\ No newline",
    "\r\n",
    "\n#",
)


def content(chance):
    text = mutated(chance, chance.choice([TEXT, TEXT, ""]), WORDS)
    return shown(text.encode(chance.choice(["utf-8", "latin-1"]), "replace"))


@pytest.fixture(scope="module")
def git_diff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diffs")

    def run(old, new):
        """The patch, and git's own count of the lines added and removed."""
        paths = write(folder / "old", old), write(folder / "new", new)
        command = ["git", "diff", "--no-index", "--text", "--numstat", "--patch", *paths]
        counts, _, patch = subprocess.run(command, capture_output=True).stdout.partition(b"\n\n")
        return patch, None if counts.startswith(b"-") else [*map(int, counts.split()[:2] or [0, 0])]

    return run


@fuzzed()
def test_the_hunks_lead_from_the_old_text_to_the_new_and_the_counts_are_gits(git_diff, chance):
    old, new = content(chance), content(chance)
    patch, counts = git_diff(old, new)
    lines = [line for hunk in hunks_in(patch) for line in hunk.lines()]
    sides = {"old": [*map(as_text, lines_in(old))], "new": [*map(as_text, lines_in(new))]}
    assert all(sides[each.side][each.number - 1] == each.text for each in lines)
    removed, added = ({each.number for each in lines if each.sign == sign} for sign in "-+")
    kept = [text for number, text in enumerate(sides["old"], 1) if number not in removed]
    assert kept == [text for number, text in enumerate(sides["new"], 1) if number not in added]
    drawn = Patch.of(patch)
    assert (
        [drawn.added, drawn.removed] == [len(added), len(removed)] == (counts or [len(added), len(removed)])
    )
    assert len(drawn.starts) == (old != new)
