"""Looks at the disk, once for each agent, for the facts that its policies rest on."""

import os
import pwd
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.links import links_along, passes_project_link, real_path
from depute.workspace import git_folders
from depute.workspace.git import Git
from depute.workspace.sandbox.confinement import Confinement

# Under the home folder.
_TOOLCHAINS = """
    .asdf .bun .cabal/bin .cabal/store .cargo .conda/envs .deno .dotnet .elan .fnm .gem .ghcup .goenv
    .jenv .linuxbrew .local/lib .local/pipx .m2/repository .nix-profile .nodenv .npm-global .nuget/packages
    .nvm .opam .pixi .pub-cache .pyenv .rbenv .rustup .rvm .rye .sdkman .virtualenvs .volta
    .local/share/fnm .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv/python
    .local/share/uv/tools .local/share/virtualenvs .cache/ms-playwright .cache/pypoetry/virtualenvs
    .config/git/attributes .config/git/ignore .tool-versions Library/Python
    anaconda3 go/bin go/pkg/mod mambaforge micromamba miniconda3 miniforge3
"""
_PACKAGE_STORES = """
    .bun/install/cache .cabal/packages .cargo/git .cargo/registry .gradle/caches .local/share/pnpm/store
    .m2/repository .nuget/packages .pub-cache go/pkg
"""
_CREDENTIALS = """
    .aws .azure .claude/.credentials.json .claude.json .config/gcloud .config/gh .config/temporalio
    .docker .git-credentials .gnupg .kube .netrc .npmrc .pgpass .pypirc .ssh
"""
# Under a toolchain.
_TOOLCHAIN_CREDENTIALS = ".condarc credentials credentials.json credentials.toml etc/npmrc"
_TOOLCHAIN_VARIABLES = """
    ASDF_DATA_DIR CARGO_HOME CONDA_PREFIX GOMODCACHE GOROOT JAVA_HOME NVM_DIR PYENV_ROOT RUSTUP_HOME
    VIRTUAL_ENV
"""
_GIT_SETTINGS = """
    core.attributesfile core.autocrlf core.eol core.excludesfile filter.lfs.clean filter.lfs.process
    filter.lfs.smudge init.defaultbranch safe.directory user.email user.name
"""
# Service accounts have homes such as these, and nothing runs with them hidden.
_SYSTEM_FOLDERS = frozenset(map(Path, ("/", "/bin", "/sbin", "/usr", "/usr/bin", "/usr/sbin", "/dev/null")))


class Surroundings(Struct, frozen=True, kw_only=True):
    """Every path here exists and is free of links."""

    root: Path
    cwd: Path
    projects: tuple[Path, ...]
    """The root, the extra folders, and git's folders where they lie outside the root."""
    checkout: Path | None = None
    """The user's project, when `root` is a copy of it."""
    git: Git
    git_dirs: tuple[Path, ...] = ()
    """The work tree's own git folder, then the one that it shares, if that is another."""
    trees: tuple[Path, ...] = ()
    """The folders whose `.git` is guarded: from the working folder up to the root, and the extra ones."""
    git_settings: tuple[tuple[str, str], ...] = ()
    tmp: Path
    outputs: tuple[Path, ...]
    private: tuple[Path, ...] = ()
    shared_tmp: tuple[Path, ...] = ()
    """Where other programs keep temporary files."""
    personal: tuple[Path, ...] = ()
    """Home folders, and those where services keep their sockets and secrets."""
    credentials: tuple[Path, ...] = ()
    credential_sockets: tuple[Path, ...] = ()
    toolchains: tuple[Path, ...] = ()
    package_stores: tuple[Path, ...] = ()
    """Where package managers put what they download for later builds."""
    readable: tuple[Path, ...] = ()
    """What the user's settings show, and the folders of skills and plugins."""
    interpreter: tuple[Path, ...] = ()
    """What the launcher runs on."""
    links: Mapping[Path, Path] = {}
    """The links on the way to toolchains and projects, with their targets."""
    home_links: Mapping[Path, Path] = {}
    """What commands may see of the home folder, by its name in there."""

    @property
    def repositories(self) -> tuple[Path, ...]:
        """The projects, and for a copy the user's own, whose history it shares."""
        return (*self.projects, *filter(None, [self.checkout]))

    def with_git_as_it_is(self, environ: Mapping[str, str]) -> "Surroundings":
        """An earlier command may have made the repository."""
        return replace(self, git=Git(self.root, environ), git_dirs=git_folders.git_dirs(self.root))

    def name_of(self, path: Path) -> str:
        """A file by its path from the root, and a ref as git names it."""
        for folder in self.git_dirs:
            if path == folder / "HEAD" or path.is_relative_to(folder / "refs"):
                return str(path.relative_to(folder))
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def existing(paths: Iterable[Path | str]) -> tuple[Path, ...]:
    """The real places of those absolute paths that exist, once each."""
    found = (path for path in paths if os.path.isabs(path) and os.path.exists(path))
    return tuple(dict.fromkeys(real_path(path) for path in found))


def survey(confinement: Confinement) -> Surroundings:
    environ = confinement.environ
    root, cwd = confinement.root.resolve(strict=True), confinement.cwd.resolve()
    homes = _homes(environ)
    git = Git(root, environ)
    git_dirs = git_folders.git_dirs(root)
    checkout = confinement.isolation.project if confinement.isolation else None
    # The user's identity can depend on where the project lies.
    given = Git(checkout or root, environ).user_settings()
    git_settings = tuple(setting for setting in given if setting[0] in _GIT_SETTINGS.split())
    git_files = [_expand(value, homes, root) for name, value in git_settings if name.endswith("file")]
    projects, home = (
        existing([root, *confinement.extra_dirs]),
        Path(environ.get("HOME", "/nowhere")).resolve(),
    )

    def own(paths: Iterable[Path]) -> list[Path]:
        """A project's `.venv/lib`, say, could be a link to the user's documents."""
        return [path for path in paths if not passes_project_link(path, (*projects, checkout or root), home)]

    toolchains = own(_installations(_toolchains(homes, environ), homes))
    toolchains += filter(os.path.isfile, own(git_files))
    readable = own(_expand(entry, homes, root) for entry in confinement.settings.readable)
    readable += own([*confinement.readable, *confinement.programs])
    named = [confinement.root, *confinement.extra_dirs, *toolchains, *readable]
    beside = existing([*confinement.extra_dirs, *git_dirs[-1:]])
    return Surroundings(
        root=root,
        cwd=cwd,
        projects=(root, *(folder for folder in beside if not folder.is_relative_to(root))),
        checkout=checkout,
        git=git,
        git_dirs=git_dirs,
        trees=existing([*(each for each in (cwd, *cwd.parents) if root in each.parents), *projects]),
        git_settings=git_settings,
        tmp=confinement.tmp.resolve(),
        outputs=(confinement.outputs.resolve(), confinement.handover.resolve()),
        private=_private(confinement),
        shared_tmp=existing(["/tmp", "/var/tmp", environ.get("TMPDIR", "")]),
        personal=existing([*homes, "/run"]),
        credentials=existing([*_within(homes, _CREDENTIALS), *_within(toolchains, _TOOLCHAIN_CREDENTIALS)]),
        credential_sockets=existing([environ.get("SSH_AUTH_SOCK", "")]),
        toolchains=existing(toolchains),
        package_stores=existing(own(map(Path, _within(homes, _PACKAGE_STORES)))),
        readable=existing(readable),
        interpreter=existing(_installations([Path(sys.base_prefix)], homes)),
        links=_links_to([*named, *homes]),
        home_links=_home_links(named, homes),
    )


def _homes(environ: Mapping[str, str]) -> list[Path]:
    homes = [Path(environ.get("HOME", "/"))]
    with suppress(KeyError):
        homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return [home for home in dict.fromkeys(homes) if home.is_absolute() and home not in _SYSTEM_FOLDERS]


def _private(confinement: Confinement) -> tuple[Path, ...]:
    """A folder that is missing cannot be hidden, and a writer could make it and put settings there."""
    if not confinement.read_only:
        for folder in confinement.private:
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return existing(confinement.private)


def _toolchains(homes: list[Path], environ: Mapping[str, str]) -> Iterator[Path]:
    yield from map(Path, _within(homes, _TOOLCHAINS))
    yield from (Path(environ[name]) for name in _TOOLCHAIN_VARIABLES.split() if name in environ)
    yield from map(Path, (sys.prefix, sys.base_prefix))
    for folder in map(Path, environ.get("PATH", "").split(os.pathsep)):
        yield folder
        if folder.name == "bin":
            yield from (folder.parent / part for part in ("lib", "lib64", "libexec", "pyvenv.cfg"))


def _installations(candidates: Iterable[Path], homes: list[Path]) -> list[Path]:
    """Those that exist. Of one that holds the user's own files as well, only its programs and libraries."""
    mixed = {folder for home in existing(homes) for folder in (home, home / ".local", *home.parents)}
    found: list[Path] = []
    for candidate in dict.fromkeys(candidates):
        for real in existing([candidate]):
            found += existing([real / "bin", real / "lib"]) if real in mixed else [candidate]
    return found


def _within(folders: Iterable[Path], names: str) -> list[str]:
    paths = (f"{folder}/{name}" for folder in folders for name in names.split())
    return list(filter(os.path.exists, paths))


def _expand(entry: str, homes: list[Path], root: Path) -> Path:
    if homes and (entry == "~" or entry.startswith("~/")):
        return homes[0] / entry[2:]
    return root / entry


def _links_to(paths: list[Path]) -> dict[Path, Path]:
    links = dict.fromkeys(link for path in paths for link in links_along(path))
    return {link.parent.resolve() / link.name: real_path(link) for link in links}


def _home_links(paths: list[Path], homes: list[Path]) -> dict[Path, Path]:
    inside = ((path, home) for path in paths for home in homes[:1] if home in path.parents)
    return {path.relative_to(home): path for path, home in inside if ".." not in path.parts}
