"""An agent's commits as the user's repository may have them: without the user's own untracked files."""

import re
from collections.abc import Collection, Iterable, Mapping

from depute.workspace.changes.blobs import EMPTY_BLOBS, Version
from depute.workspace.changes.record import Change, as_index_info
from depute.workspace.changes.staging import index_entries
from depute.workspace.git_program import join
from depute.workspace.isolation.layout import Twin
from depute.workspace.repository import Repository

SUBMODULE = 0o160000
WHOLE_INDEX = ("-c", "core.sparseCheckout=false", "-c", "index.sparse=false")

_REPLACED_HEADERS = re.compile(rb"(?m)^(tree|parent|gpgsig\S*) .*\n( .*\n)*")


class Rewriter:
    """Its methods raise `GitError`."""

    def __init__(
        self,
        repository: Repository,
        twin: Twin,
        work: Mapping[str, Change],
        kept_off: Collection[str],
        submodules: Mapping[str, str | None],
        draft: Mapping[str, str],
    ) -> None:
        """`submodules` has what became of their commits. `draft` gives git an index to work in."""
        self.became: dict[str, str | None] = {}
        self._repository = repository
        self._twin = twin
        self._work = work
        self._kept_off = kept_off
        self._folders_kept_off = tuple(f"{each}/" for each in kept_off if (repository.root / each).is_dir())
        self._submodules = submodules
        self._draft = draft
        gone = (
            mask
            for path, mask in twin.masks.items()
            if path in work and not (work[path].after or mask.committed)
        )
        self._moved = {mask.blob for mask in gone}.difference(EMPTY_BLOBS)
        self.has_hidden_work = False

    def rewrite(self, tips: Iterable[str], known: Collection[str]) -> None:
        listing = ("rev-list", "--ignore-missing", "--reverse", "--topo-order", "--parents", "--stdin")
        for line in self._repository.word(*listing, stdin=revisions(tips, known)).splitlines():
            commit, *parents = line.split()
            self.became[commit] = self._rewritten(commit, parents)

    def _rewritten(self, commit: str, old_parents: list[str]) -> str | None:
        repository = self._repository
        parents = list(filter(None, (self.became.get(each, each) for each in old_parents)))
        old_tree = self._tree_of(commit)
        tree = (
            self._filtered(old_tree) if self._twin.masks or self._kept_off or self._submodules else old_tree
        )
        if commit in self._twin.made and tree == self._tree_of(parent := next(iter(parents), None)):
            return parent
        if (tree, parents) == (old_tree, old_parents):
            return commit
        headers, _, message = repository.git("cat-file", "commit", commit).partition(b"\n\n")
        first = "".join([f"tree {tree}\n", *(f"parent {each}\n" for each in parents)]).encode()
        text = first + _REPLACED_HEADERS.sub(b"", headers + b"\n") + b"\n" + message
        return repository.word("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)

    def _tree_of(self, commit: str | None) -> str:
        return (
            self._repository.word("rev-parse", f"{commit}^{{tree}}")
            if commit
            else self._repository.empty_tree()
        )

    def _filtered(self, tree: str) -> str:
        repository = self._repository
        repository.git(*WHOLE_INDEX, "read-tree", tree, variables=self._draft)
        listed = index_entries(repository.git("ls-files", "-z", "--stage", variables=self._draft))
        wanted = ((path, version, self._as_saved(path, version)) for path, version in listed if version)
        entries = [as_index_info(path, new, len(tree)) for path, old, new in wanted if new != old]
        update = (*WHOLE_INDEX, "update-index", "-z", "--index-info")
        repository.git(*update, stdin=join(entries), variables=self._draft)
        return repository.word("write-tree", "--missing-ok", variables=self._draft)

    def _as_saved(self, path: str, version: Version) -> Version | None:
        if mask := self._twin.masks.get(path):
            return version if path in self._work and version.blob != mask.blob else mask.committed
        if path in self._kept_off or path.startswith(self._folders_kept_off):
            return None
        if version.blob in self._moved and path in self._work and not self._work[path].before:
            self.has_hidden_work = True
            return None
        if version.mode == SUBMODULE and version.blob in self._submodules:
            commit = self._submodules[version.blob]
            return Version(commit, SUBMODULE) if commit else None
        return version


def revisions(tips: Iterable[str], known: Iterable[str]) -> bytes:
    return "".join([*(f"{each}\n" for each in tips), *(f"^{each}\n" for each in known)]).encode()
