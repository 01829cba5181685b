"""Repositories that a sweep's items name, as people write them."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from depute.core.errors import GitError, UsageError
from depute.core.links import real_path
from depute.plugins import git
from depute.plugins.store import Source
from depute.workspace.git_folders import git_dirs
from depute.workspace.repository import Repository
from depute.workspace.sandbox.folders import remove_tree

DEPTH = 100

_FORGES = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
_NAME_THE_USER = ("bitbucket.org",)  # In the address that it offers for cloning.
_FORGE_PAGES = (
    "about",
    "apps",
    "explore",
    "features",
    "groups",
    "marketplace",
    "orgs",
    "settings",
    "sponsors",
    "topics",
    "users",
)
_URL = re.compile(
    r"(?P<prefix>git\+)?(?P<scheme>https?|ssh|git|file)://(?:(?P<user>[^/]*)@)?"
    r"(?P<host>(?:\w[\w.-]*|\[[\da-f:.]+\])(?::\d*)?)?(?P<path>/[^?]+)(?:\?(?P<query>.*))?",
    re.IGNORECASE,
)
# A password may hold any sign, even one that ends a URL's first part.
_WITH_PASSWORD = re.compile(r'("?[\w+]+://)[^\s/:\[]*:(?!\d*/)\S*@([^\s@]+(?:\s[^@]*)?)')
_SCP = re.compile(
    r"\w[\w.+-]*(?P<password>:[^/]+)?@(?!(?:sha256|sha512|npm|workspace):)"  # Images and packages are named so too.
    r"(?:\w[\w.-]*|\[[\da-fA-F:.]+\]):(?![:-]|\d+$)[^\s@]+"
)
_FORGE_PATH = re.compile(r"(?P<path>/(?P<owner>[\w.-]+)/[\w.-]+)(?:/(?:-/)?tree/(?P<ref>.+))?")
_CELLS = re.compile(
    r"""(?: "(?P<quoted>[^"]+)" | (?P<path>/[^\t"]*?\.git/?) | (?P<plain>[^\s,;"\#]+) )
    (?: \#(?P<fragment>[^\s,;]*) | [\s,;]+ (?P<cell>"[^"]*"|[^\s,;]+) )? [\s,;]*""",
    re.VERBOSE,
)
_USABLE_REF = re.compile(r"(?!.*(?:\.\.|//|/\.|@\{|\.lock(?:/|$)|[./]$))\w[^\s~^:?*\[\\]*")
_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_SHA256_DIGITS = 64


class Remote(Struct, frozen=True):
    url: str
    ref: str | None = None

    @property
    def name(self) -> str:
        """For a folder."""
        last = re.split("[/:]", self.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        return re.sub(r"[^\w.-]+", "-", unquote(last), flags=re.ASCII)[:100].strip(".-") or "repository"

    def __str__(self) -> str:
        return f"{self.url}#{self.ref}" if self.ref else self.url


def remote_in(item: str) -> Remote | None:
    """The repository, if the item is one and no more. Raises `UsageError`."""
    if (hidden := _WITH_PASSWORD.fullmatch(item := item.strip())) and remote_in(f"{hidden[1]}{hidden[2]}"):
        raise _holds_a_secret(hidden[2].partition("?")[0].split()[0])
    if "\n" in item or not (cells := _CELLS.fullmatch(item)):
        return None
    address, _, fragment = (cells["quoted"] or cells["path"] or cells["plain"]).strip().partition("#")
    if not address.isprintable() or not (remote := _at(address)):
        return None
    written = (remote.ref, fragment, cells["fragment"], (cells["cell"] or "").strip('" '))
    refs = {each for each in written if each}
    if len(refs) > 1:
        raise UsageError(f"An item gives two refs for {remote.url}. Keep one.")
    ref = refs.pop() if refs else None
    if ref and not (ref.isprintable() and _USABLE_REF.fullmatch(ref)):
        # It is not shown, since a list's second column could be anything.
        raise UsageError(f"What follows {remote.url} in an item cannot be a branch, a tag or a commit.")
    return Remote(remote.url, ref)


def _at(address: str) -> Remote | None:
    if address.startswith("/"):
        # A name may have a space, but a sentence that starts with a path has more.
        is_repository = address.rstrip("/").endswith(".git") and not re.search(" [^/]* [^/]* ", address)
        return Remote(address.rstrip("/")) if is_repository else None
    if url := _URL.fullmatch(address):
        return _at_url(url)
    if not (scp := _SCP.fullmatch(address)):
        return None
    if scp["password"]:
        raise _holds_a_secret(address.rpartition("@")[2])
    return Remote(address)


def _at_url(url: re.Match[str]) -> Remote | None:
    scheme, host, path, ref = url["scheme"].lower(), url["host"] or "", url["path"].rstrip("/"), None
    is_web, user = scheme.startswith("http"), url["user"] or ""
    if not (path and (host or scheme == "file")):
        return None
    forge = host.lower().removeprefix("www.")
    page = _FORGE_PATH.fullmatch(path) if is_web and forge in _FORGES else None
    if page and page["owner"] not in _FORGE_PAGES:
        host, path, ref = forge, page["path"], page["ref"] and unquote(page["ref"])
    elif is_web and not (url["prefix"] or path.endswith(".git")):
        return None
    # Over HTTP, a token is often given as the user's name. A browser adds the harmless queries.
    may_be_token = is_web and user and forge not in _NAME_THE_USER
    if ":" in user or may_be_token or not re.fullmatch(r"((tab|ref_type)=[\w-]+)?", url["query"] or ""):
        raise _holds_a_secret(f"{scheme}://{host}{path}")
    if url["prefix"] and "@" in path:  # As pip writes a ref.
        path, _, ref = path.rpartition("@")
    return Remote(f"{scheme}://{user}{'@' * bool(user)}{host}{path}", ref)


def _holds_a_secret(address: str) -> UsageError:
    return UsageError(
        f"The address of {address} holds what may be a password or a token, which the store would keep. "
        "Give the plain address: each worker signs in with its own git credentials."
    )


def local_path(remote: Remote) -> Path | None:
    """Where it is, if git would read it from this machine's disk."""
    if found := re.fullmatch("file://[^/]*(/.*)", remote.url):  # git disregards the host.
        return real_path(unquote(found[1], errors="surrogateescape").partition("\0")[0])
    return real_path(remote.url) if remote.url.startswith("/") else None


def clone(remote: Remote, root: Path, commit: str | None = None) -> str:
    """Makes `root` a checkout of `commit`, or else of the ref, and gives the commit. Raises `GitError`."""
    try:
        root.mkdir(parents=True)
    except OSError as error:
        raise GitError(f"{root} cannot be made: {error.strerror}") from None
    try:
        source, sample = (
            (Source("git", remote.url, checksum=commit), commit) if commit else _find(remote, root)
        )
        object_format = "sha256" if len(sample) == _SHA256_DIGITS else "sha1"
        return git.check_out(source, root, depth=DEPTH, object_format=object_format)
    except BaseException:
        remove_tree(root)
        raise


def _find(remote: Remote, folder: Path) -> tuple[Source, str]:
    """What to fetch, and an object id of the server's, whose length tells its hash function."""
    ref = remote.ref or "HEAD"
    offered = git.offered(Source("git", remote.url), folder, "HEAD", ref)
    for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
        if name in offered:
            return Source("git", remote.url, name), offered[name]
    if _COMMIT.fullmatch(ref):
        return Source("git", remote.url, checksum=ref.lower()), offered.get("HEAD", ref)
    lack = f"no branch or tag {ref!r}" if remote.ref else "no commit on its default branch"
    raise GitError(f"{remote.url} has {lack}")


def upstream_of(root: Path, environ: Mapping[str, str]) -> Remote | None:
    """What the current branch follows, or else origin's default branch. Raises `GitError`."""
    if not git_dirs(root):
        return None
    repository = Repository(root, environ)
    settings, branch = dict(repository.settings()), repository.word("branch", "--show-current")
    name, ref = settings.get(f"branch.{branch}.remote", "."), settings.get(f"branch.{branch}.merge", "")
    if name == "." or not ref:
        name, ref = "origin", ""
    if (url := repository.word("ls-remote", "--get-url", "--", name)) == name and "/" not in name:
        return None
    return Remote(_portable(url, root), ref.removeprefix("refs/heads/") or None)


def _portable(url: str, root: Path) -> str:
    if found := re.fullmatch(r"([\w+]+)://(?:([^/:]*)[^/]*@)?([^?]*).*", url):
        scheme, user, rest = found.groups()
        return f"{scheme}://{f'{user}@' if user and 'ssh' in scheme else ''}{rest}"
    if re.match("[^/]+:", url):
        return re.sub("^([^:@/]+):[^/]*@", r"\1@", url)
    return str(real_path(root / Path(url).expanduser()))
