"""Enforces a policy with bubblewrap: mounts for files, and namespaces for processes and the network."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from depute.workspace.sandbox import Sandbox, landlock, seccomp
from depute.workspace.sandbox.folders import AgentFolders, remove_tree
from depute.workspace.sandbox.policy import EVERYTHING, Access, Policy
from depute.workspace.sandbox.process import Launch
from depute.workspace.sandbox.scratch import ScratchLayer

SLASH_TMP = Path("/tmp")

Option = tuple[str | Path, ...]


def launch(
    sandbox: Sandbox,
    policy: Policy,
    folders: AgentFolders,
    layers: Sequence[ScratchLayer],
    *,
    shared: Sequence[ScratchLayer],
) -> Launch:
    """Other commands may be using the `shared` layers, so those are not mounted for writing."""
    options = [*_namespaces(policy), *_Mounts(policy, folders, layers, shared=shared).options()]
    return Launch(
        cwd=policy.cwd,
        environ=policy.environ,
        around_launcher=(sandbox.bubblewrap, *(str(word) for option in options for word in option), "--"),
        restrictions=None if policy.ordinary else _restrictions(sandbox.landlock_abi, policy),
    )


def _namespaces(policy: Policy) -> Iterator[Option]:
    # With the launcher as process 1, bubblewrap ends only after every process and mount has gone.
    yield ("--unshare-user", "--unshare-pid", "--as-pid-1", "--die-with-parent")
    yield ("--cap-drop", "ALL")  # Root could otherwise unmount a mask.
    if not policy.ordinary:
        yield ("--unshare-ipc",)
    if not policy.network:
        yield ("--unshare-net",)


def _restrictions(abi: int, policy: Policy) -> dict[str, object]:
    """A read-only mount does not keep a command from the sockets and named pipes on it."""
    writable = [*policy.paths(Access.SCRATCH, Access.WRITE), SLASH_TMP, Path("/dev")]
    return {
        "landlock": landlock.outside_programs_ruleset(abi, writable, network=policy.network) if abi else None,
        "seccomp": seccomp.beside_namespaces(network=policy.network, unix=landlock.guards_sockets(abi)),
    }


class _Mounts:
    def __init__(
        self,
        policy: Policy,
        folders: AgentFolders,
        layers: Sequence[ScratchLayer],
        *,
        shared: Sequence[ScratchLayer],
    ) -> None:
        self._policy = policy
        self._folders = folders
        self._layers = {layer.lower: layer for layer in layers}
        self._shared = shared
        self._pinned = policy.pinned()
        self._own_tmp = policy.rules.get(SLASH_TMP) is Access.HIDDEN
        self._emptied: list[Path] = []

    def options(self) -> Iterator[Option]:
        policy = self._policy
        for path, access in policy.rules.items():
            yield from self._footing(path)
            yield from self._mount(path, access)
            if path == EVERYTHING:
                yield ("--dev-bind", "/dev", "/dev") if policy.ordinary else ("--dev", "/dev")
                yield ("--proc", "/proc")
        for link, target in policy.links.items():
            yield from self._footing(link)
            yield ("--symlink", target, link)
        if policy.index:
            yield ("--ro-bind", policy.index.copy, policy.index.real)
        # Last, because bubblewrap makes mount points in them. A write there should fail, not vanish.
        for folder in self._emptied:
            yield ("--remount-ro", folder)

    def _mount(self, path: Path, access: Access) -> Iterator[Option]:
        real = self._policy.relocation.real(path)
        if access is Access.READ:
            yield ("--ro-bind" if path == EVERYTHING else "--ro-bind-try", real, path)
        elif access is Access.WRITE:
            yield from self._writable(path)
        elif access is Access.SCRATCH:
            yield self._overlay(self._layers[real], path)
        elif path == SLASH_TMP:
            yield ("--bind", self._folders.slash_tmp, path)
        elif real.is_dir():
            yield self._empty(path)
        else:
            yield ("--ro-bind", self._folders.mask, path)

    def _writable(self, path: Path) -> Iterator[Option]:
        """A mount point cannot be renamed, even once it is covered. Covering it lets files move across."""
        pinned = [folder for folder in self._pinned if path in folder.parents]
        # Whatever is covered at the very top goes when bubblewrap changes root, so cover one level down.
        covers = [folder for folder in pinned if folder.parent == path] if path == EVERYTHING else [path]
        for folder in (path, *pinned, *(covers if pinned else ())):
            yield ("--bind", self._policy.relocation.real(folder), folder)

    def _overlay(self, layer: ScratchLayer, path: Path) -> Option:
        if layer in self._shared:
            return ("--overlay-src", layer.lower, "--overlay-src", layer.upper, "--tmp-overlay", path)
        return ("--overlay-src", layer.lower, "--overlay", layer.upper, layer.work, path)

    def _empty(self, folder: Path) -> Option:
        self._emptied.append(folder)
        return ("--tmpfs", folder)

    def _footing(self, path: Path) -> Iterator[Option]:
        """Keeps mount points out of the agent's lasting /tmp, where a command could lay links for them."""
        if not (self._own_tmp and SLASH_TMP in path.parents):
            return
        first = SLASH_TMP / path.parts[2]
        if (planted := self._folders.slash_tmp / first.name).is_symlink() or planted.is_file():
            remove_tree(planted)
        if first != path and first not in self._policy.rules and first not in self._emptied:
            yield self._empty(first)
