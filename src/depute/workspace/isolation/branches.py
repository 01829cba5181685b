"""Saving the work in one of a copy's repositories as branches of the user's."""

import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from itertools import count
from pathlib import Path

from msgspec import Struct

from depute.workspace.changes.record import Branch
from depute.workspace.git_program import committer
from depute.workspace.isolation import lfs, twins
from depute.workspace.isolation.rewriting import Rewriter, revisions
from depute.workspace.isolation.sifting import Sifter
from depute.workspace.repository import Repository


class Brancher(Struct, frozen=True, kw_only=True):
    """Its methods raise `GitError` or `OSError`."""

    sifted: Sifter
    users: Repository
    first_name: str
    earlier: Collection[Branch]
    """Those that were saved from this copy before, and may be moved."""
    scratch: Path

    def save(self, submodules: dict[str, str | None]) -> list[Branch]:
        """Adds what became of its own commits to `submodules`."""
        sifted, twin, theirs, tips = self.sifted, self.sifted.twin, self.users.refs(), dict(self._tips())
        rewriter = Rewriter(sifted.repository, twin, sifted.work, sifted.kept_off, submodules, sifted.draft)
        known = {*theirs.values()}
        rewriter.rewrite(tips.values(), known)
        submodules |= rewriter.became
        sifted.is_all_committed &= not rewriter.has_hidden_work
        if "" not in tips:  # The repository around it must not name a commit that stays behind.
            submodules |= dict.fromkeys(twin.made, twin.head)
        had = {branch.commit for branch in self.earlier}
        # One that the user has already may have been saved just before a kill.
        had |= {commit for ref, commit in theirs.items() if ref.startswith(f"refs/heads/{self.first_name}")}
        saved = {
            end: commit
            for end, tip in tips.items()
            if (commit := rewriter.became.get(tip, tip if tip in had else None))
        }
        saved = {end: commit for end, commit in saved.items() if commit != twin.head}
        if "" not in saved and "-first" in saved:
            saved = {"": saved.pop("-first"), **saved}
        if saved:
            self._send(saved.values(), known)
        return [self._name(end, commit, theirs) for end, commit in saved.items()]

    def _tips(self) -> Iterator[tuple[str, str]]:
        """Each line of work, with the end of its branch's name."""
        own, twin, tip = self.sifted.repository, self.sifted.twin, self.sifted.tip
        if tip and tip != twin.base:
            yield "", tip
        for place, (stash, _) in enumerate(own.stashes()):
            yield f"-stash-{place}", stash
        covered = [tip] if tip else []
        for end, name in self._side_lines():
            commit = own.resolve(name)
            if commit and commit != twin.base and not any(own.leads_to(each, commit) for each in covered):
                covered.append(commit)
                yield end, commit

    def _side_lines(self) -> Iterator[tuple[str, str]]:
        own, twin = self.sifted.repository, self.sifted.twin
        for name, target in own.refs("refs/heads", "refs/tags").items():
            if target not in (twin.refs.get(name), twin.base, self.sifted.head):
                is_first = name == f"refs/heads/{self.first_name}"
                yield "-first" if is_first else f"-{name.split('/', 2)[2].replace('/', '-')}", name
        moves = own.word("log", "-g", "--no-color", "--format=%gs", "HEAD", "--") if self.sifted.head else ""
        for left in re.findall(r"(?m)^checkout: moving from ([0-9a-f]{40,64}) to ", moves):
            yield f"-detached-{left[:7]}", left

    def _send(self, tips: Collection[str], known: Collection[str]) -> None:
        own = self.sifted.repository
        with tempfile.TemporaryFile(dir=self.scratch) as pack:
            packing = ("pack-objects", "-q", "--revs", "--local", "--stdout", "--window=0")
            own.git(*packing, stdin=revisions(tips, own.having(known)), into=pack)
            pack.seek(0)
            self.users.git("unpack-objects", "-q", stdin=pack)
        lfs.hand_over(twins.working_folder(own.folders[0]), self.users.folders[-1])

    def _name(self, end: str, commit: str, theirs: Mapping[str, str]) -> Branch:
        """It never moves a branch that the user has moved, or has checked out."""
        first, path = self.first_name + end, self.sifted.twin.path
        for name in (first if number == 1 else f"{first}-{number}" for number in count(1)):
            now = theirs.get(ref := f"refs/heads/{name}", "")
            is_ours = Branch(path, name, now) in self.earlier
            if not now or (is_ours and not self.users.word("for-each-ref", "--format=%(worktreepath)", ref)):
                self.users.git("update-ref", "-m", "depute: saved", ref, commit, now, variables=committer())
            elif now != commit:
                continue
            break
        return Branch(path, name, commit)
