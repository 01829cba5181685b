"""Whether a `Read(...)` or `Edit(...)` rule covers a path."""

import os
import re
import unicodedata
from collections.abc import Sequence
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
        self.places = places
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
            self._words = {tuple(_words_in(folded(pattern))) for _, pattern in anchored}
        except _UnknownVariableError as error:
            raise UsageError(f"The rule {placed} would protect nothing: write out ${error}.") from None
        except (ValueError, re.error):
            raise UsageError(f"The rule {placed} is not a valid path pattern.") from None

    def _compile(self, base: Path, pattern: str) -> "tuple[str, GitIgnoreSpec]":
        from pathspec import GitIgnoreSpec

        line = re.sub("^[!#]", r"\\\g<0>", self._fold(pattern))
        return self._fold(os.path.join(base, "")), GitIgnoreSpec.from_lines([line])

    def _fold(self, text: str) -> str:
        return folded(text) if self._restricts else unicodedata.normalize("NFC", text)

    def may_cover(self, paths: str) -> bool:
        """False when it covers none of these `folded` paths, which stand in one text. It is much quicker."""
        return any(all(map(paths.__contains__, words)) for words in self._words)

    def covers(self, path: Path | str, *, is_folder: bool = False) -> bool:
        names = [self._fold(each + "/" * is_folder) for each in self.places.names_of(path)]
        return any(
            name.startswith(top) and spec.match_file(name[len(top) :])
            for top, spec in self._patterns.values()
            for name in names
        )

    def patterns(self) -> list[tuple[Path, str]]:
        """Each path that the rule starts from, and its pattern below that, which may be empty."""
        fixed = [_split_fixed(base, pattern) for base, pattern in self._patterns]
        in_copy = [(self.places.reached(start), rest) for start, rest in fixed]
        return list(dict.fromkeys([*fixed, *in_copy]))


def folded(text: str) -> str:
    """As restrictions compare paths."""
    return unicodedata.normalize("NFC", text).lower()


def _words_in(pattern: str) -> list[str]:
    """Some that every path which fits it has."""
    return re.findall(r"\.?\w+", re.split(r"[\[\\]", pattern)[0])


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
