"""Whether a `Read(...)` or `Edit(...)` rule covers a path."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from depute.core.errors import UsageError
from depute.core.places import Places
from depute.core.rules import PlacedRule

# Changing these makes some other program run code or grant access.
PROTECTED_NAMES = frozenset(
    {
        *(".git", ".claude", ".vscode", ".idea", ".husky", ".mcp.json", ".claude.json", ".depute.toml"),
        *(".bashrc", ".bash_profile", ".zshrc", ".zprofile", ".zshenv", ".profile", ".envrc"),
        *(".gitconfig", ".gitmodules", ".ripgreprc", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc"),
    }
)


def is_protected(path: Path, folders: Iterable[Path]) -> bool:
    """Judged below the folder that holds it, since a project may itself lie in `.claude/worktrees`."""
    base = next((folder for folder in folders if path.is_relative_to(folder)), Path("/"))
    return any(name.lower() in PROTECTED_NAMES for name in path.relative_to(base).parts)


class PathRule:
    """A rule that restricts is read widely: in any letter case, and from every folder it could mean."""

    def __init__(self, placed: PlacedRule, places: Places, *, restricts: bool) -> None:
        from pathspec import GitIgnoreSpec

        self.placed = placed
        self._restricts = restricts
        self._project = (places.root, *places.extra_dirs)
        self._bases, self._pattern = _anchor(placed, places, restricts=restricts)
        try:
            self._spec = GitIgnoreSpec.from_lines([re.sub("^[!#]", r"\\\g<0>", self._fold(self._pattern))])
        except (ValueError, re.error):
            raise UsageError(f"The rule {placed} is not a valid path pattern.") from None

    def _fold(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        return text.lower() if self._restricts else text

    def covers(self, path: Path | str, *, is_folder: bool = False) -> bool:
        name = self._fold(f"{path}/" if is_folder else str(path))
        bases = (self._fold(str(base).rstrip("/") + "/") for base in self._bases)
        return any(name.startswith(base) and self._spec.match_file(name[len(base) :]) for base in bases)

    def existing(self) -> Iterator[Path]:
        """What the rule covers now. Below a wide pattern, only the project is walked."""
        fixed = re.match(r"(/[^/*?\[\\]+(?=/|$))*", self._pattern)
        assert fixed
        for base in self._bases:
            start = Path(f"{base}{fixed[0]}".replace("//", "/"))
            if os.path.exists(start) and self.covers(start, is_folder=os.path.isdir(start)):
                yield start
                continue
            inner = [folder for folder in self._project if folder.is_relative_to(start)]
            outer = [] if inner else [start]
            for top in (*inner, *outer):
                yield from self._walk(top)

    def _walk(self, top: Path) -> Iterator[Path]:
        for folder, subfolders, files in os.walk(top):
            covered = {name for name in subfolders if self.covers(f"{folder}/{name}", is_folder=True)}
            subfolders[:] = [name for name in subfolders if name not in covered and name != ".git"]
            yield from (Path(folder, name) for name in covered)
            yield from (Path(folder, name) for name in files if self.covers(f"{folder}/{name}"))


def _anchor(placed: PlacedRule, places: Places, *, restricts: bool) -> tuple[Sequence[Path], str]:
    """The folders that a rule starts from, and the gitignore pattern below them."""
    text = placed.rule.specifier or "**"
    if restricts:
        text = re.sub(r"\\(?=[\w.]|\*\*)", "/", text.strip("'\""))  # as typed on Windows
    nearby = (places.cwd, placed.anchor) if restricts else (places.cwd,)
    bases: Sequence[Path]
    if text.startswith("//"):
        bases, pattern = [Path("/")], text[1:]
    elif text.startswith("~/"):
        bases, pattern = [places.home], text[1:]
    elif text.startswith("/"):
        bases, pattern = [placed.anchor, Path("/")] if restricts else [placed.anchor], text
    elif dots := re.match(r"(\.\.?(/|$))+", text):
        bases = [Path(os.path.normpath(folder / dots[0])) for folder in nearby]
        pattern = f"/{text[dots.end() :] or '**'}"
    elif restricts and "/" not in text.removesuffix("/**").rstrip("/"):
        bases, pattern = [places.root, *places.extra_dirs], f"**/{text}"
    else:
        bases, pattern = nearby, f"/{text}" if "/" in text.rstrip("/") else text
    return list(dict.fromkeys(bases)), pattern
