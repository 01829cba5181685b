"""Repositories that a sweep's items name, as people write them."""

import re
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from depute.core.errors import UsageError
from depute.core.links import real_path

_LONGEST_ITEM = 4096  # Room for a long token, and a bound on the patterns' work.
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
    r"(?P<user>\w[\w.+-]*)(?P<password>:[^/]+)?@(?:\w[\w.-]*|\[[\da-fA-F:.]+\]):[^\s@:-][^\s@]*"
)
_SECRET_QUERY = re.compile("token|key|pass|secret|auth|sig", re.IGNORECASE)
_FORGE_PATH = re.compile(r"(?P<path>/(?P<owner>[\w.-]+)/[\w.-]+)(?:/(?:-/)?tree/(?P<ref>.+))?")
# A folder's name may have a space, but a sentence that starts with a path has more.
_CELLS = re.compile(
    r"""(?: "(?P<quoted>[^"]+)" | (?P<plain> [^\s,;"]+
        | (?:/[^/\s"\#]+(?:[ ][^/\s"\#]+)?)+\.git/?(?:\#[^\s,;]*)? ) )
    (?: (?P<gap>[\s,;]++) (?P<cell>"[^"]*"|[^\s,;]++) )? [\s,;]*+""",
    re.VERBOSE,
)
_BETWEEN_CELLS = re.compile(r"[,;\t](?! )")
_USABLE_REF = re.compile(r"(?!.*(?:\.\.|//|/\.|@\{|\.lock(?:/|$)|[./]$))\w[^\s~^:?*\[\\]*")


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
    if len(item := item.strip()) > _LONGEST_ITEM or "\n" in item:
        return None
    if (hidden := _WITH_PASSWORD.fullmatch(item)) and remote_in(f"{hidden[1]}{hidden[2]}"):
        raise _holds_a_secret(hidden[2].partition("?")[0].split()[0])
    if not (cells := _CELLS.fullmatch(item)):
        return None
    address, _, fragment = (cells["quoted"] or cells["plain"]).strip().partition("#")
    if not address.isprintable() or not (remote := _at(address)):
        return None
    in_address = remote.ref or ("" if fragment == "readme" else fragment)
    in_cell = (cells["cell"] or "").strip('" ')
    ref = in_address or in_cell
    is_usable = not ref or (ref.isprintable() and _USABLE_REF.fullmatch(ref))
    if is_usable and in_cell in ("", ref):
        return Remote(remote.url, ref or None)
    if (cells["gap"] or "").endswith(" "):  # A short sentence, rather than a row of a table.
        return None
    # It is not shown, since a list's second column could be anything.
    raise UsageError(f"What follows {remote.url} in an item must be one branch, tag or commit.")


def repository_at(text: str, given_as: str) -> Remote:
    """Raises `UsageError`. Unlike an item, this cannot be meant as a web page."""
    if remote := remote_in(text) or remote_in(f"git+{text}"):
        return remote
    raise UsageError(
        f"{given_as} takes a git URL, and then perhaps #REF, as in https://example.com/app.git#main. "
        "For a folder that the workers have, write file:///PATH."
    )


def check_item(item: str) -> None:
    """Raises `UsageError`. A wider row would be worked on in the project, which may not be what was meant."""
    if len(item) > _LONGEST_ITEM or remote_in(item):
        return
    for cell in _BETWEEN_CELLS.split(item):
        if remote := remote_in(cell):
            raise UsageError(
                f"An item is a table's row that names {remote.url}. To work on that repository, keep only "
                "its address and then its ref. To hand the row over as text, put spaces between its cells."
            )


def _at(address: str) -> Remote | None:
    has_suffix = address.rstrip("/").endswith(".git")
    if address.startswith("/"):
        return Remote(address.rstrip("/")) if has_suffix else None
    if url := _URL.fullmatch(address):
        return _at_url(url)
    # Images, packages and lines of grep have this shape too.
    if not ((scp := _SCP.fullmatch(address)) and (has_suffix or scp["user"] == "git")):
        return None
    if scp["password"]:
        raise _holds_a_secret(address.rpartition("@")[2])
    return Remote(address)


def _at_url(url: re.Match[str]) -> Remote | None:
    scheme, host, path, ref = url["scheme"].lower(), url["host"] or "", url["path"].rstrip("/"), None
    is_web, user = scheme.startswith("http"), url["user"] or ""
    if not (path and (host or scheme == "file")):
        return None
    may_be_document = is_web or (scheme == "file" and "." in path.rpartition("/")[2])
    forge = host.lower().removeprefix("www.")
    page = _FORGE_PATH.fullmatch(path) if is_web and forge in _FORGES else None
    if page and page["owner"] not in _FORGE_PAGES:
        host, path, ref = forge, page["path"], page["ref"] and unquote(page["ref"])
    elif may_be_document and not (url["prefix"] or path.endswith(".git")):
        return None
    # Over HTTP, a token is often given as the user's name.
    may_be_token = is_web and user and forge not in _NAME_THE_USER
    # Browsers and newsletters add harmless queries to a page's address.
    has_odd_query = url["query"] and (path.endswith(".git") or not page or _SECRET_QUERY.search(url["query"]))
    if ":" in user or may_be_token or has_odd_query:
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
