"""Random trees, and random changes to them."""

import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from depute.core.errors import ConflictError
from depute.runtime.places import find_places
from depute.workspace.changes import history, revising
from depute.workspace.changes.blame import Runner
from depute.workspace.changes.keeper import Keeper
from depute.workspace.sandbox.folders import remove_tree
from tests.support.writers import files_in

NAMES = st.lists(st.sampled_from(["a", "b c", "é"]), min_size=1, max_size=2).map("/".join)
CONTENTS = st.sampled_from(
    [None, "link", "program", b"", b"\0", b"1\r\n2\r\n", b"1\n\n\n2\n", b"x\n\n\n2\n", b"1\n\n\ny\n"]
)
EDITS = st.lists(st.tuples(NAMES, CONTENTS), max_size=4)


def make(root, edits):
    for name, content in edits:
        path = root / name
        if path.parent != root and (path.parent.is_symlink() or not path.parent.is_dir()):
            remove_tree(path.parent)
        remove_tree(path)
        if content is not None:
            path.parent.mkdir(exist_ok=True)
            path.symlink_to("a") if content == "link" else path.write_bytes(
                b"p" if content == "program" else content
            )
            path.chmod(0o755) if content == "program" else None


@settings(max_examples=40)
@given(start=EDITS, commands=st.lists(EDITS, min_size=1, max_size=3), later=EDITS)
def test_an_undo_restores_the_tree_or_changes_nothing_and_can_be_undone(start, commands, later):
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "project")).mkdir()
        keeper = Keeper(Path(folder, "run"), find_places(root), os.environ)
        make(root, start)
        original = files_in(root)
        for edits in commands:
            keeper.tracker(root).begin(
                runner := Runner(agent="a", command="", owned=None, in_background=False)
            )
            make(root, edits)
            keeper.tracker(root).end(runner)
        its = files_in(root)
        make(root, later)
        before, steps = files_in(root), keeper.record.steps()
        assert {*history.chains(steps)} == {
            name for name in original | its if original.get(name) != its.get(name)
        }
        try:
            undone = steps and revising.undo(keeper, steps).id
        except ConflictError:
            assert files_in(root) == before != its
            return
        after = files_in(root)
        assert after == original or before != its
        assert all(after.get(name) == before[name] for name in before if name not in original | its)
        if undone:
            revising.undo(keeper, keeper.record.steps()[-1:])
            assert files_in(root) == before
