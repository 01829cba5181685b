"""Checking out a remote repository, and finding the one that a project follows. All of it blocks."""

import re
from collections.abc import Mapping
from pathlib import Path

from depute.cluster.shipping.remotes import Remote
from depute.core.errors import GitError
from depute.core.links import real_path
from depute.plugins import git
from depute.plugins.store import Source
from depute.workspace.git_folders import git_dirs
from depute.workspace.repository import Repository
from depute.workspace.sandbox.folders import remove_tree

DEPTH = 100

_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_SHA256_DIGITS = 64
_HEADS = "refs/heads/"


def clone(remote: Remote, root: Path, commit: str | None = None) -> str:
    """Makes `root` a checkout of `commit`, or else of the ref, and gives the commit. Raises `GitError`."""
    try:
        root.mkdir(parents=True)
    except OSError as error:
        raise GitError(f"{root} cannot be made: {error.strerror}") from None
    try:
        ref = remote.ref or "HEAD"
        offered, default = git.offered(Source("git", remote.url), root, "HEAD", ref)
        names = (ref, f"refs/{ref}", f"refs/tags/{ref}", _HEADS + ref)
        name = next(filter(offered.__contains__, names), "")
        checksum = commit or (ref.lower() if _COMMIT.fullmatch(ref) and not name else "")
        if not (name or checksum):
            lack = f"no branch or tag {ref!r}" if remote.ref else "no commit on its default branch"
            raise GitError(f"{remote.url} has {lack}")
        # Any object id of the server's tells its hash function.
        is_sha256 = len(next(iter(offered.values()), checksum)) == _SHA256_DIGITS
        followed = default if name == "HEAD" else name
        return git.check_out(
            Source("git", remote.url, name, checksum),
            root,
            depth=DEPTH,
            object_format="sha256" if is_sha256 else "sha1",
            branch=followed.removeprefix(_HEADS) if followed.startswith(_HEADS) else None,
        )
    except BaseException:
        remove_tree(root)
        raise


def upstream_of(root: Path, environ: Mapping[str, str]) -> Remote | None:
    """What the current branch follows, or else the main remote's default branch. Raises `GitError`."""
    if not git_dirs(root):
        return None
    repository = Repository(root, environ)
    settings, branch = dict(repository.settings()), repository.word("branch", "--show-current")
    name, ref = settings.get(f"branch.{branch}.remote", "."), settings.get(f"branch.{branch}.merge", "")
    if name == "." or not ref:
        name, ref = _main_remote(repository), ""
    if (url := repository.word("ls-remote", "--get-url", "--", name)) == name and "/" not in name:
        return None
    return Remote(_portable(url, root), ref.removeprefix(_HEADS) or None)


def _main_remote(repository: Repository) -> str:
    names = repository.word("remote").split()
    if "origin" not in names and names[1:]:
        raise GitError(f"its branch follows none of its remotes, which are {', '.join(names)}")
    return names[0] if len(names) == 1 else "origin"


def _portable(url: str, root: Path) -> str:
    if found := re.fullmatch(r"([\w+]+)://(?:([^/:]*)[^/]*@)?([^?]*).*", url):
        scheme, user, rest = found.groups()
        return f"{scheme}://{f'{user}@' if user and 'ssh' in scheme else ''}{rest}"
    if re.match("[^/]+:", url):
        return re.sub("^([^:@/]+):[^/]*@", r"\1@", url)
    return str(real_path(root / Path(url).expanduser()))
