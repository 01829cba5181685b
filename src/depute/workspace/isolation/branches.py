"""Saving the work in one of a copy's repositories as branches of the user's."""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from itertools import count
from pathlib import Path

from depute.workspace.changes.record import Branch
from depute.workspace.git_program import committer, join, split
from depute.workspace.isolation import twins
from depute.workspace.isolation.layout import Beginning, Copy, Twin
from depute.workspace.isolation.rewriting import SUBMODULE, WHOLE_INDEX, Rewriter, revisions
from depute.workspace.repository import Repository

_MESSAGE = "Changes that the agent had not committed"


class Brancher:
    """Its methods raise `GitError` or `OSError`."""

    def __init__(self, copy: Copy, beginning: Beginning, twin: Twin, environ: Mapping[str, str]) -> None:
        twins.make_safe(copy.root / twin.path / ".git", twin)
        self._copy = copy
        self._beginning = beginning
        self._twin = twin
        self._own = Repository(copy.root / twin.path, environ)
        self._users = Repository(Path(beginning.project, twin.path), environ)
        self._draft = {"GIT_INDEX_FILE": str(copy.home / "draft-index")}
        self.head = self._own.resolve("HEAD")
        self.tip = self.head
        """With what was not committed."""

    def has_left_its_base(self) -> bool:
        base = self._twin.base
        return base is not None and not (self.head and self._own.leads_to(self.head, base))

    def differing(self, one: str | None, other: str | None) -> set[str]:
        trees = (each or self._own.empty_tree() for each in (one, other))
        return set(split(self._own.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", *trees)))

    def ignored(self, names: Collection[str]) -> set[str]:
        """Those that a rule ignores, and that the agent's last commit lacks."""
        asked = join(f"./{name}" for name in names)
        answer = self._own.git("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, accept=(0, 1))
        found = {name.removeprefix("./") for name in split(answer)}
        return found.difference(self._own.blobs_in(self.head, found) if found and self.head else ())

    def commit_the_rest(self, changed: Collection[str], submodules: Mapping[str, str]) -> set[str]:
        """Returns the files that it had to leave out."""
        own, draft = self._own, self._draft
        Path(f"{draft['GIT_INDEX_FILE']}.lock").unlink(missing_ok=True)
        names = sorted({*changed, *self.differing(self._twin.base, self.head)}.difference(submodules))
        if not (names or submodules):
            return set()
        plain = twins.unfiltered(own, names)
        own.git(*WHOLE_INDEX, "read-tree", self.head or "--empty", variables=draft)
        # A repository that the agent made has a configuration of the agent's.
        twins.stage(own, [name for name in plain if not (own.root / name / ".git").exists()], draft)
        if links := join(f"{SUBMODULE:o} {commit}\t{name}" for name, commit in submodules.items()):
            own.git("update-index", "-z", "--index-info", stdin=links, variables=draft)
        self.tip = twins.commit_index(own, self.head, _MESSAGE, self._beginning.time, draft)
        return set(changed).difference(plain)

    def save(self, submodules: dict[str, str | None], earlier: Collection[Branch]) -> list[Branch]:
        """Adds what became of its own commits to `submodules`. The `earlier` branches may be moved."""
        twin, theirs, tips = self._twin, self._users.refs(), dict(self._tips())
        rewriter, known = Rewriter(self._own, twin, submodules, self._draft), {*theirs.values()}
        rewriter.rewrite(tips.values(), known)
        submodules |= rewriter.became
        if "" not in tips:  # The repository around it must not name a commit that stays behind.
            submodules |= dict.fromkeys(twin.made, twin.head)
        saved = {end: commit for end, tip in tips.items() if (commit := rewriter.became.get(tip, tip))}
        if saved:
            self._send(saved.values(), known)
        return [self._name(end, commit, theirs, earlier) for end, commit in saved.items()]

    def _tips(self) -> Iterator[tuple[str, str]]:
        """Each line of work, with the end of its branch's name."""
        own, twin = self._own, self._twin
        if self.tip and self.tip != twin.base:
            yield "", self.tip
        for place, (commit, _) in enumerate(own.stashes()):
            yield f"-stash-{place}", commit
        for name, target in own.refs("refs/heads", "refs/tags").items():
            tip = None if target in (twin.refs.get(name), twin.base, self.head) else own.resolve(name)
            if tip and not (self.tip and own.leads_to(self.tip, tip)):
                is_first = name == f"refs/heads/{self._beginning.branch}"
                yield "-first" if is_first else f"-{name.split('/', 2)[2].replace('/', '-')}", tip

    def _send(self, tips: Collection[str], known: Collection[str]) -> None:
        with tempfile.TemporaryFile(dir=self._copy.home) as pack:
            packing = ("pack-objects", "-q", "--revs", "--local", "--stdout", "--window=0")
            self._own.git(*packing, stdin=revisions(tips, self._own.having(known)), into=pack)
            pack.seek(0)
            self._users.git("unpack-objects", "-q", stdin=pack)

    def _name(self, end: str, commit: str, theirs: Mapping[str, str], earlier: Collection[Branch]) -> Branch:
        """It never moves a branch that the user has moved, or has checked out."""
        first = self._beginning.branch + end
        for name in (first if number == 1 else f"{first}-{number}" for number in count(1)):
            now = theirs.get(ref := f"refs/heads/{name}", "")
            is_ours = Branch(self._twin.path, name, now) in earlier
            if not now or (is_ours and not self._users.word("for-each-ref", "--format=%(worktreepath)", ref)):
                self._users.git("update-ref", "-m", "depute: saved", ref, commit, now, variables=committer())
            elif now != commit:
                continue
            break
        return Branch(self._twin.path, name, commit)
