"""Deciding what a command may reach. Nothing here touches the disk or knows a back end."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct

from depute.workspace.git_program import as_variables
from depute.workspace.sandbox.confinement import Confinement
from depute.workspace.sandbox.environment import without_secrets
from depute.workspace.sandbox.folders import AgentFolders
from depute.workspace.sandbox.relocation import Relocation
from depute.workspace.sandbox.surroundings import Surroundings
from depute.workspace.sandbox.worktrees import OtherWorktrees

EVERYTHING = Path("/")

# These would lead tools from the throwaway home back to the hidden one.
_HOME_VARIABLES = (
    "GIT_CONFIG_GLOBAL",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
)


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    SCRATCH = auto()
    """Writes go to a layer over the real files."""
    WRITE = auto()


Rules = dict[Path, Access]


class StandInIndex(Struct, frozen=True):
    """A copy of git's index for a command to use in place of the real one."""

    real: Path
    copy: Path


class Request(Struct, frozen=True, kw_only=True):
    """What differs between one agent's commands."""

    network: bool = False
    scratch_layer: bool = False
    observes: bool = False
    """It ran unasked as a command that only looks, so it is held to that."""
    denied: tuple[Path, ...] = ()
    unwritable: tuple[Path, ...] = ()
    worktrees: OtherWorktrees = OtherWorktrees()
    index: StandInIndex | None = None
    owned: tuple[Path, ...] = ()
    """Those of the agent's paths that the back end can open to it."""
    lent: tuple[Path, ...] = ()
    """The user's folders of dependencies, for a copy."""
    can_mount: bool = False
    alternates: tuple[Path, ...] = ()
    """Stores in which git finds what `denied` takes from its own, less the denied files.

    They apply to every repository, so a command that can change a project must never get any.
    """


class Policy(Struct, frozen=True, kw_only=True):
    rules: Rules
    """Parents come first, and a rule holds beneath its path until a deeper one takes over."""
    network: bool
    """The network, and with it the sockets of outside programs."""
    ordinary: bool
    """The user's ordinary shell: nothing is confined but what `rules` take away."""
    cwd: Path
    environ: Mapping[str, str]
    projects: tuple[Path, ...]
    private: tuple[Path, ...]
    links: Mapping[Path, Path]
    """Links inside hidden folders that commands must still be able to follow."""
    index: StandInIndex | None
    relocation: Relocation = Relocation()
    """The paths above are as the command sees them."""

    def access(self, path: Path) -> Access:
        return _access(self.rules, path)

    def paths(self, *wanted: Access) -> list[Path]:
        return [path for path, access in self.rules.items() if access in wanted]

    def pinned(self) -> list[Path]:
        """Writable folders that must keep their names, or a guarded path inside would slip its rule."""
        above = {parent for path in self.paths(Access.HIDDEN, Access.READ) for parent in path.parents}
        return sorted(folder for folder in above - self.rules.keys() if self.access(folder) is Access.WRITE)

    def environ_naming_index(self) -> dict[str, str]:
        """For the back ends that cannot mount the stand-in index over the real one."""
        return {**self.environ, **({"GIT_INDEX_FILE": str(self.index.copy)} if self.index else {})}


def decide(confinement: Confinement, around: Surroundings, folders: AgentFolders, request: Request) -> Policy:
    ordinary, isolation = confinement.is_ordinary(network=request.network), confinement.isolation
    writes = ordinary or not (confinement.read_only or request.observes)
    rules = {EVERYTHING: Access.WRITE} if ordinary else _outside(around, folders, network=request.network)
    scratch_or_read = Access.SCRATCH if request.scratch_layer else Access.READ
    unowned = Access.READ if confinement.writes_anywhere else scratch_or_read
    projects = dict.fromkeys(
        around.projects, Access.WRITE if writes and confinement.writes_anywhere else unowned
    )
    projects |= dict.fromkeys(request.owned if writes else (), Access.WRITE)
    if writes and request.network:
        rules |= dict.fromkeys(around.package_stores, Access.WRITE)
    if not ordinary:
        rules |= dict.fromkeys(request.worktrees.pointers, Access.READ)
    rules |= projects
    private = (*around.private, *filter(None, [around.checkout]))
    _cap(rules, private, Access.HIDDEN)
    # depute's folders may lie inside a project, and a project inside one of them.
    rules |= {path: access for path, access in projects.items() if path not in private}
    if isolation:
        _cap(rules, (objects.parent for objects in isolation.objects.values()), Access.READ)
        rules |= dict.fromkeys(isolation.objects.values(), Access.READ)
        rules |= dict.fromkeys(request.lent, scratch_or_read)
        # A layer cannot be mounted in two places.
        layered = (each for each in isolation.git_folders.values() if _access(rules, each) is Access.SCRATCH)
        rules |= dict.fromkeys(layered, Access.READ)
    if confinement.owned is not None:  # In a layer, `git stash` would take its work and then be discarded.
        _cap(rules, around.git_dirs, Access.READ)
    if not ordinary:
        # Under bubblewrap the launcher starts inside the sandbox, so no command may alter what it runs on.
        rules |= dict.fromkeys(around.interpreter, Access.READ)
    if not (ordinary or confinement.read_only):
        _cap(rules, (*request.unwritable, *request.worktrees.entries), Access.READ)
    _cap(rules, request.denied, Access.HIDDEN)

    rules |= dict.fromkeys([*around.outputs, *request.alternates], Access.READ)
    rules |= {around.tmp: Access.WRITE, folders.home: Access.WRITE}
    if request.index:
        rules[request.index.copy] = Access.READ
    environ = _environ(confinement, around, folders, network=request.network) | _naming(request.alternates)
    if writes and not ordinary:
        given = environ.get("GIT_CONFIG_COUNT", "")
        environ |= as_variables(request.worktrees.git_settings(), int(given) if given.isdecimal() else 0)
    moved = (
        Relocation.of(around.root, isolation, request.lent)
        if isolation and request.can_mount
        else Relocation()
    )
    rules = moved.rules(rules)
    return Policy(
        rules=_simplified(rules, keep=(*around.projects, *(move.seen for move in moved.moves))),
        network=request.network,
        ordinary=ordinary,
        cwd=moved.seen(around.cwd),
        environ=environ,
        projects=around.projects,
        private=private,
        links={link: to for link, to in around.links.items() if _access(rules, link) is Access.HIDDEN},
        index=request.index and StandInIndex(moved.seen(request.index.real), request.index.copy),
        relocation=moved,
    )


def _outside(around: Surroundings, folders: AgentFolders, *, network: bool) -> Rules:
    """The rules for what is not the project."""

    def beside_projects(paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if not any(map(path.is_relative_to, around.repositories))]

    rules = {EVERYTHING: Access.READ} | dict.fromkeys([*around.shared_tmp, folders.top], Access.HIDDEN)
    rules |= dict.fromkeys(beside_projects(around.toolchains), Access.READ)
    if network:
        rules |= dict.fromkeys(beside_projects([*around.personal, *around.credential_sockets]), Access.READ)
    else:
        rules |= dict.fromkeys([*around.personal, *around.credentials], Access.HIDDEN)
    for path in around.readable:
        if path in rules or beside_projects([path]):
            rules[path] = Access.READ
    return rules


def _environ(
    confinement: Confinement, around: Surroundings, folders: AgentFolders, *, network: bool
) -> dict[str, str]:
    environ = without_secrets(confinement, keep_credentials=network) | {"TMPDIR": str(around.tmp)}
    if not network:
        kept = {name: value for name, value in environ.items() if name not in _HOME_VARIABLES}
        return kept | {"HOME": str(folders.home)}
    if confinement.is_ordinary(network=True):
        return environ
    caches = {"XDG_CACHE_HOME": folders.home / ".cache", "npm_config_cache": folders.home / ".npm"}
    return environ | {name: str(folder) for name, folder in caches.items()}


def _naming(alternates: tuple[Path, ...]) -> dict[str, str]:
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(map(str, alternates))} if alternates else {}


def _access(rules: Rules, path: Path) -> Access:
    while path not in rules:
        path = path.parent
    return rules[path]


def _cap(rules: Rules, paths: Iterable[Path], most: Access) -> None:
    """Takes away whatever exceeds `most` at and beneath each of `paths`."""
    capped = set(paths)
    beneath = [path for path in rules if not capped.isdisjoint(path.parents)] if capped else []
    for path in (*beneath, *capped):
        if _access(rules, path).value > most.value:
            rules[path] = most


def _simplified(rules: Rules, keep: tuple[Path, ...]) -> Rules:
    """In order, and without the rules that repeat the one above them, since each costs a mount."""
    simple: Rules = {}
    for path in sorted(rules, key=lambda path: path.parts):
        if path == EVERYTHING or path in keep or rules[path] is not _access(simple, path):
            simple[path] = rules[path]
    return simple
