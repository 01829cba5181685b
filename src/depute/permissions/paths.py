"""Whether a `Read(...)` or `Edit(...)` rule covers a path."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from depute.core.errors import UsageError
from depute.core.globs import escaped, expand_braces, expand_widely, literally
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.rules import PlacedRule

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class _UnknownVariableError(Exception):
    pass


class PathRule:
    """A rule that restricts is read widely: in any letter case, and from every folder it could mean."""

    def __init__(self, placed: PlacedRule, places: Places, *, restricts: bool) -> None:
        self.placed = placed
        self._restricts = restricts
        self._places = places
        self._project = (*{places.root, places.users.root}, *places.extra_dirs)
        places = places.users  # A rule is about the project, and holds for a copy of that too.
        written = placed.rule.specifier or "**"
        try:
            anchored = [
                (base, pattern)
                for text in (_readings(written, places) if restricts else expand_braces(written))
                for bases, pattern in [_anchor(text, placed.anchor, places, restricts=restricts)]
                for base in bases
            ]
            anchored += [_through_links(*each) for each in anchored if restricts]
            self._patterns = {each: self._compile(*each) for each in anchored}
        except _UnknownVariableError as error:
            raise UsageError(f"The rule {placed} would protect nothing: write out ${error}.") from None
        except (ValueError, re.error):
            raise UsageError(f"The rule {placed} is not a valid path pattern.") from None

    def _compile(self, base: Path, pattern: str) -> "tuple[str, GitIgnoreSpec]":
        from pathspec import GitIgnoreSpec

        line = re.sub("^[!#]", r"\\\g<0>", self._fold(pattern))
        return self._fold(os.path.join(base, "")), GitIgnoreSpec.from_lines([line])

    def _fold(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        return text.lower() if self._restricts else text

    def covers(self, path: Path | str, *, is_folder: bool = False) -> bool:
        names = [self._fold(each + "/" * is_folder) for each in self._places.names_of(path)]
        return any(
            name.startswith(top) and spec.match_file(name[len(top) :])
            for top, spec in self._patterns.values()
            for name in names
        )

    def patterns(self) -> list[tuple[Path, str]]:
        """Each path that the rule starts from, and its pattern below that, which may be empty."""
        fixed = [_split_fixed(base, pattern) for base, pattern in self._patterns]
        in_copy = [(self._places.reached(start), rest) for start, rest in fixed]
        return list(dict.fromkeys([*fixed, *in_copy]))

    def existing(self) -> Iterator[Path]:
        """What the rule covers now. Below a wide pattern, only the project is walked."""
        starts, places = {start for start, _ in self.patterns()}, self._places
        originals = filter(None, (places.users.root if places.checkout else None, places.sent_from))
        if any(not starts.isdisjoint(each.parents) for each in originals):
            starts.add(places.root)
        for start in starts:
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


def _readings(text: str, places: Places) -> list[str]:
    """What a restriction could mean, given the habits that people bring from shells and from Bash rules."""
    text = re.sub(r"\\(?=[\w.]|\*\*)", "/", text)
    words = text.split()
    is_list = all(re.search(r"\*|\.\w+$|/$", word) for word in words)
    plain = (re.sub(r":\*$", "*", each.strip("'\" ")) for each in (text, *(words if is_list else ())))
    patterns = (pattern for each in plain for pattern in expand_widely(_without_variable(each, places)))
    return list(dict.fromkeys(filter(None, patterns)))


def _without_variable(text: str, places: Places) -> str:
    if not (variable := re.match(r"\$\{?([A-Z_]+)\}?[\"']?(?=/)", text)):
        return text
    folders = {"HOME": places.home, "PWD": places.cwd, "CLAUDE_PROJECT_DIR": places.root}
    if variable[1] not in folders:
        raise _UnknownVariableError(variable[1])
    return f"/{literally(str(folders[variable[1]]))}{text[variable.end() :]}"


def _split_fixed(base: Path, pattern: str) -> tuple[Path, str]:
    """The path that a pattern names before its first wildcard, and the rest of the pattern."""
    fixed = re.match(r"(/[^/*?\[\\]+(?=/|$))*", pattern)
    assert fixed
    return base / fixed[0].lstrip("/"), pattern[fixed.end() :]


def _through_links(base: Path, pattern: str) -> tuple[Path, str]:
    """A denial of a path that lies behind a link covers the real one too."""
    start, rest = _split_fixed(base, re.sub(r"^\*\*/", "/", pattern))
    real = real_path(start)
    if real == start or start == base:
        return base, pattern
    return real.parent, f"/{escaped(real.name)}{rest}"


def _anchor(text: str, anchor: Path, places: Places, *, restricts: bool) -> tuple[Sequence[Path], str]:
    """The folders that a pattern starts from, and the gitignore pattern below them."""
    nearby = (places.cwd, anchor) if restricts else (places.cwd,)
    bases: Sequence[Path]
    if text.startswith("//"):
        bases, pattern = [Path("/")], text[1:]
    elif text.startswith("~/"):
        bases, pattern = [places.home], text[1:]
    elif text.startswith("/"):
        bases, pattern = [anchor, Path("/")] if restricts else [anchor], text
    elif dots := re.match(r"(\.\.?(/|$))+", text):
        bases = [Path(os.path.normpath(folder / dots[0])) for folder in nearby]
        pattern = f"/{text[dots.end() :] or '**'}"
    elif restricts and "/" not in text.removesuffix("/**").rstrip("/"):
        bases, pattern = [places.root, *places.extra_dirs], f"**/{text}"
    else:
        bases, pattern = nearby, f"/{text}" if "/" in text.rstrip("/") else text
    # To gitignore, a lone slash matches nothing.
    return list(dict.fromkeys(bases)), "/**" if restricts and pattern == "/" else pattern
