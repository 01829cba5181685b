"""Searching through ripgrep, or through `pygrep`, which takes the same options and prints the same."""

import asyncio
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from depute.core.errors import ToolError
from depute.core.globs import expand_widely
from depute.core.places import Places
from depute.core.workspace import Hit, Hits, Search
from depute.workspace.programs import find_program, with_originals
from depute.workspace.search_queue import SearchQueue

_MODE_OPTIONS = {
    "files": ["--files"],
    "files_with_matches": ["--files-with-matches"],
    "count": ["--count"],
    "content": ["--line-number", "--no-context-separator", "--max-columns=400", "--max-columns-preview"],
}
_NUMBERED = re.compile(rb"([^\0]+)\0(\d+)([:-]?)(.*)\n")


def find_ripgrep(environ: Mapping[str, str], *projects: Path) -> str | None:
    return find_program("rg", environ, *with_originals(*projects))


class Searcher:
    def __init__(
        self,
        places: Places,
        environ: Mapping[str, str],
        hides: Callable[[str], bool],
        queue: SearchQueue,
    ) -> None:
        self._queue = queue
        self._places = places
        self._environ = environ
        self._hides = hides

    async def search(self, search: Search) -> Hits:
        program, folder, target = await asyncio.to_thread(self._locate, search.path)
        environ = {name: self._environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in self._environ}
        options = _options(search, self._places.show(folder))
        output, complete = await self._queue.run([*program, *options, "--", target], folder, environ)
        found = await asyncio.to_thread(self._collect, output, folder, search)
        if output and target != "." and b"\0" not in output:
            raise ToolError(f"{search.path} is a binary file, and it matches.")
        return Hits(found, complete)

    def _locate(self, path: str) -> tuple[list[str], Path, str]:
        ripgrep = find_ripgrep(self._environ, self._places.root, *self._places.extra_dirs)
        program = [ripgrep] if ripgrep else [sys.executable, "-P", str(Path(__file__).with_name("pygrep.py"))]
        real = self._places.real(self._places.from_cwd(path))
        if os.path.isdir(real):
            return program, real, "."
        if os.path.isfile(real):
            return program, real.parent, f"./{real.name}"
        raise ToolError(f"There is no file or folder {path}. Leave out `path` to search the working folder.")

    def _collect(self, output: bytes, folder: Path, search: Search) -> list[Hit]:
        shown: dict[bytes, str | None] = {}
        hits = []
        for name, number, text, is_context in _records(output, search):
            if name not in shown:
                path = os.path.join(folder, os.fsdecode(name).removeprefix("./"))
                shown[name] = None if self._hides(path) else self._places.show(path)
            if path_shown := shown[name]:
                hits.append(Hit(path_shown, number, text, is_context))
        hits.sort(key=lambda hit: (hit.path, hit.number))
        if search.mode == "files":
            hits.sort(key=lambda hit: -_modified(os.path.join(self._places.cwd, hit.path)))
        return hits


def _readings(glob: str, folder: str) -> Iterator[str]:
    """Models write a glob from the folder that is searched, and as often from the working folder."""
    negation, pattern = glob[: glob.startswith("!")], glob.removeprefix("!")
    inner = [pattern.removeprefix(folder)] if pattern.startswith(f"{folder}/") else []
    return (negation + way for each in (pattern, *inner) for way in expand_widely(each))


def _options(search: Search, folder: str) -> list[str]:
    options = ["--no-config", "--no-messages", "--null", "--hidden", *_MODE_OPTIONS[search.mode]]
    try:
        options += [f"--glob={each}" for glob in (*search.globs, "!.git") for each in _readings(glob, folder)]
    except ValueError as error:
        raise ToolError(f"{error}.") from None
    wanted = {
        "--no-ignore": search.include_ignored,
        "--ignore-case": search.ignore_case,
        "--only-matching": search.only_matching,
        "--multiline": search.multiline,
        "--multiline-dotall": search.multiline,
        f"--type={search.file_type}": search.file_type,
        f"--before-context={search.before}": search.before,
        f"--after-context={search.after}": search.after,
    }
    options += [option for option, on in wanted.items() if on]
    # Given apart, because ripgrep drops a `=` that begins an attached value.
    return (
        options if search.mode == "files" else [*options, "--with-filename", "--crlf", "-e", search.pattern]
    )


def _records(output: bytes, search: Search) -> Iterator[tuple[bytes, int, str, bool]]:
    if search.mode in ("files", "files_with_matches"):
        yield from ((name, 0, "", False) for name in output.split(b"\0")[:-1])
        return
    for match in _NUMBERED.finditer(output, 0, output.rfind(b"\n") + 1):
        # A remark about a binary file can precede the name.
        name = match[1][match[1].rfind(b"\n./") + 1 :]
        yield name, int(match[2]), match[4].decode(errors="replace").removesuffix("\r"), match[3] == b"-"


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0
