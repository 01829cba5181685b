"""Making a project on a worker from a snapshot, which another machine wrote."""

import tarfile
from collections.abc import Mapping
from pathlib import Path

from depute.cluster.shipping import histories
from depute.cluster.shipping.archive import Extractor
from depute.cluster.shipping.manifest import ARCHIVE, MANIFEST, VERSION, Manifest, digest_of, pack_name
from depute.core.errors import GitError, StorageError
from depute.core.stored_json import load_json
from depute.workspace.git_program import committer, split
from depute.workspace.isolation import twins
from depute.workspace.sandbox.folders import remove_tree


def unpack(folder: Path, root: Path, environ: Mapping[str, str]) -> None:
    """Makes `root`, which is a git repository afterwards. Blocks. Raises `StorageError`."""
    try:
        manifest = _checked(folder)
        root.mkdir(parents=True)
        try:
            _fill(root, folder, manifest, environ)
        except BaseException:
            remove_tree(root)
            raise
    except (ValueError, RecursionError, tarfile.TarError) as error:
        raise StorageError(f"The snapshot in {folder} is damaged: {error}.") from None
    except (GitError, OSError) as error:
        raise StorageError(f"The snapshot in {folder} cannot be unpacked: {error}.") from None


def _checked(folder: Path) -> Manifest:
    manifest = load_json(folder / MANIFEST, Manifest, VERSION)
    for name in (ARCHIVE, *map(pack_name, range(len(manifest.repositories)))):
        if digest_of(folder / name) != manifest.digests.get(name):
            raise ValueError(f"{name} is not as it was written")
    return manifest


def _fill(root: Path, folder: Path, manifest: Manifest, environ: Mapping[str, str]) -> None:
    extractor = Extractor(root)
    extractor.extract(folder / ARCHIVE)
    for number, packed in enumerate(manifest.repositories):
        top = extractor.folder(packed.path.removesuffix("/"))
        histories.restore(top, packed, folder / pack_name(number), environ)
    if not (root / ".git").exists():
        _commit_loose_files(root, environ)


def _commit_loose_files(root: Path, environ: Mapping[str, str]) -> None:
    """With a fixed date, so that each worker makes the same commit."""
    repository = histories.initialise(root, "sha1", "* -text -ident -working-tree-encoding", environ)
    names = split(repository.git("ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"))
    twins.stage(repository, [name for name in names if not name.endswith("/")], {})
    tree, author = repository.word("write-tree"), committer(0)
    commit = repository.word("commit-tree", "-m", "The folder as it was sent", tree, variables=author)
    repository.git("update-ref", "HEAD", commit, variables=author)
