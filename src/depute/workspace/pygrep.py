"""The part of ripgrep that depute uses, for machines without it.

It runs as a program of its own, because a runaway regular expression cannot be stopped in a thread.
"""

import argparse
import json
import os
import re
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TextIO

from pathspec import GitIgnoreSpec

_TYPES = {
    "py": "py pyi",
    "js": "js jsx mjs cjs vue",
    "ts": "ts tsx mts cts",
    "rust": "rs",
    "ruby": "rb gemspec",
    "c": "c h",
    "cpp": "cpp cc cxx hpp hh h",
    "csharp": "cs",
    "kotlin": "kt kts",
    "sh": "sh bash zsh",
    "yaml": "yaml yml",
    "markdown": "md markdown",
    "md": "md markdown",
    "html": "html htm",
    "css": "css scss",
} | {
    name: name
    for name in ("dart", "go", "java", "json", "lua", "php", "scala", "sql", "swift", "toml", "txt", "xml")
}
_POSIX_CLASSES = {
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "alnum": "a-zA-Z0-9",
    "xdigit": "0-9a-fA-F",
    "word": r"\w",
    "space": r"\s",
    "blank": r" \t",
    "upper": "A-Z",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "graph": "!-~",
    "print": " -~",
    "ascii": r"\x00-\x7f",
    "cntrl": r"\x00-\x1f\x7f",
}

Ignores = list[tuple[str, GitIgnoreSpec]]
"""Each ignore file's folder and patterns, the outermost first."""


def main() -> None:
    signal.alarm(120)  # Ends by itself, should depute be killed first.
    options = _parse_options()
    if options.type and options.type not in _TYPES:
        sys.exit(f"unrecognized file type: {options.type}. Use `glob`, or one of: {' '.join(_TYPES)}")
    source = re.sub(r"\[:(\w+):\]", lambda match: _POSIX_CLASSES.get(match[1], match[0]), options.e)
    flags = (
        re.MULTILINE | (re.DOTALL if options.multiline else 0) | (re.IGNORECASE if options.ignore_case else 0)
    )
    pattern = re.compile(source, flags)
    for path in _Walk(options).files() if options.target == "." else [options.target]:
        with suppress(OSError):
            for record in ["\0"] if options.files else _search(path, pattern, options):
                sys.stdout.buffer.write(os.fsencode(path) + record.encode())


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for switch in (
        "files",
        "files-with-matches",
        "count",
        "no-ignore",
        "ignore-case",
        "only-matching",
        "multiline",
    ):
        parser.add_argument(f"--{switch}", action="store_true")
    for number in ("before-context", "after-context", "max-columns"):
        parser.add_argument(f"--{number}", type=int, default=0)
    parser.add_argument("--glob", action="append", default=[])
    parser.add_argument("--type")
    # The command ends `-e PATTERN -- TARGET`, and the pattern may look like an option.
    *arguments, _, target = sys.argv[1:]
    pattern = "" if "--files" in arguments[:-1] else arguments.pop()
    return parser.parse_known_args(arguments, argparse.Namespace(e=pattern, target=target))[0]


class _Walk:
    def __init__(self, options: argparse.Namespace) -> None:
        self._here = Path.cwd()
        self._globs: list[tuple[re.Pattern[str], bool]] = [
            (_glob_pattern(glob.removeprefix("!")), glob[0] != "!") for glob in reversed(options.glob)
        ]
        self._globs_select = any(not glob.startswith("!") for glob in options.glob)
        self._names = [f"*.{suffix}" for suffix in _TYPES[options.type].split()] if options.type else ["*"]
        self._root = next(
            (each for each in (self._here, *self._here.parents) if (each / ".git").exists()), None
        )
        in_git = (".git/info/exclude", ".gitignore") if self._root else ()
        self._ignore_files = () if options.no_ignore else (*in_git, ".ignore", ".rgignore")

    def files(self) -> Iterator[str]:
        above = [
            each for each in reversed(self._here.parents) if self._root and each.is_relative_to(self._root)
        ]
        ignores = [ignore for folder in above for ignore in self._ignores_in(folder)]
        # A folder that was asked for by name is searched even if it is ignored.
        here = os.path.join(self._here, "")
        return self._below(
            ".", [(top, spec) for top, spec in ignores if not spec.match_file(here[len(top) :])]
        )

    def _ignores_in(self, folder: Path) -> Ignores:
        ignores = []
        for path in filter(Path.is_file, (folder / name for name in self._ignore_files)):
            with suppress(OSError, ValueError):
                lines = path.read_text("utf-8-sig", "replace").splitlines()
                ignores.append((os.path.join(folder, ""), GitIgnoreSpec.from_lines(lines)))
        return ignores

    def _below(self, folder: str, ignores: Ignores) -> Iterator[str]:
        ignores = ignores + self._ignores_in(self._here / folder)
        with suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    if self._is_wanted(f"{entry.path[2:]}/", ignores):
                        yield from self._below(entry.path, ignores)
                elif entry.is_file(follow_symlinks=False) and self._is_wanted(entry.path[2:], ignores):
                    yield entry.path

    def _is_wanted(self, name: str, ignores: Ignores) -> bool:
        for pattern, wanted in self._globs:
            if pattern.fullmatch(name):
                return wanted
        is_file = not name.endswith("/")
        if is_file and (self._globs_select or not any(fnmatchcase(name, each) for each in self._names)):
            return False
        path = os.path.join(self._here, name)
        verdicts = (spec.check_file(path[len(folder) :]).include for folder, spec in reversed(ignores))
        return not next((verdict for verdict in verdicts if verdict is not None), False)


def _glob_pattern(glob: str) -> re.Pattern[str]:
    """Unlike a gitignore pattern, a glob that matches a folder does not match all that is in it."""
    wild = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.findall(r"\*\*/|\*\*|\[[^]]+\]|\\?.", glob.strip("/"))
    source = "".join(
        wild.get(part) or (part.replace("[!", "[^") if part[0] == "[" and part[1:] else re.escape(part[-1]))
        for part in parts
    )
    return re.compile(f"{'' if '/' in glob.rstrip('/') else '(.*/)?'}{source}/?")


def _search(path: str, pattern: re.Pattern[str], options: argparse.Namespace) -> Iterator[str]:
    """What follows the file's name in each of its records."""
    with open(path, "rb") as binary:
        head = binary.read(4096)
    if b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return
    with open(path, encoding=json.detect_encoding(head), errors="replace", newline="\n") as file:
        lines = _spanning_matches(file, pattern) if options.multiline else _line_matches(file, pattern)
        if options.files_with_matches:
            yield from ["\0"] * any(found for _, found in lines)
        elif options.count:
            yield from [f"\0{total}\n"] if (total := sum(bool(found) for _, found in lines)) else []
        else:
            for number, mark, text in _with_context(lines, options):
                cut = " [... omitted end of long line]" if len(text) > options.max_columns else ""
                yield f"\0{number}{mark}{text[: options.max_columns]}{cut}\n"


def _line_matches(file: TextIO, pattern: re.Pattern[str]) -> Iterator[tuple[str, list[str]]]:
    for ended in file:
        line = ended.removesuffix("\n").removesuffix("\r")
        yield line, [match[0] for match in pattern.finditer(line)] if pattern.search(line) else []


def _spanning_matches(file: TextIO, pattern: re.Pattern[str]) -> Iterator[tuple[str, list[str]]]:
    text = file.read().replace("\r\n", "\n")
    found: dict[int, list[str]] = {}
    line = position = 0
    for match in pattern.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        for offset, piece in enumerate(match[0].removesuffix("\n").split("\n")):
            found.setdefault(line + offset, []).append(piece)
    return ((each, found.get(index, [])) for index, each in enumerate(text.removesuffix("\n").split("\n")))


def _with_context(
    lines: Iterable[tuple[str, list[str]]], options: argparse.Namespace
) -> Iterator[tuple[int, str, str]]:
    before: deque[tuple[int, str, str]] = deque(maxlen=options.before_context)
    owed = 0
    for number, (line, found) in enumerate(lines, 1):
        if found:
            yield from before
            before.clear()
            yield from ((number, ":", text) for text in (found if options.only_matching else [line]))
            owed = options.after_context
        elif owed:
            owed -= 1
            yield number, "-", line
        else:
            before.append((number, "-", line))


if __name__ == "__main__":
    try:
        main()
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        print(f"regex or glob parse error: {error}", file=sys.stderr)
        sys.exit(2)
