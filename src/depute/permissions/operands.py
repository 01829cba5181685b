"""The files that a command names, for the programs whose arguments are known."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

from depute.permissions.shell_syntax import Part, Script, Word
from depute.permissions.terms import Terms

_READERS = frozenset(
    {
        *("cat", "tac", "nl", "head", "tail", "less", "more", "bat", "grep", "egrep", "fgrep", "rg", "ag"),
        *("sed", "awk", "cut", "sort", "uniq", "paste", "rev", "diff", "cmp", "comm", "jq", "yq", "wc"),
        *("strings", "od", "xxd", "hexdump", "base64", "cp", "mv", "ln", "dd", "tar", "zip", "source", "."),
    }
)
_CHANGERS = frozenset({"mkdir", "touch", "rm", "rmdir", "mv", "tee", "truncate"})
_GIT_PRINTERS = frozenset(
    {
        *("show", "cat-file", "grep", "blame", "annotate", "archive", "format-patch", "fast-export"),
        *("diff", "diff-tree", "diff-index", "diff-files", "difftool", "range-diff", "unpack-file"),
    }
)
_GIT_LOGS = frozenset({"log", "whatchanged", "reflog"})
_PATCH_OPTION = re.compile(
    r"-\w*[puc][a-zA-Z]*$|-[LU]|--(binary|check|patch|unified|cc|dd|word-diff|color-words|remerge|diff-m)"
)
_SUMMARY_OPTION = re.compile(r"--((short|num)?stat|name-(only|status)|quiet)$")
_GIT_NARROWED_BY_PATHS = frozenset({"show", "cat-file", "diff", "log", "blame"})
# These take no value from the next word, and bring in no other file.
_NARROW_OPTION = re.compile(
    r"-([pwb]|U?\d+|L\d+,\+?\d+)|--(cached|staged|patch|oneline|check|exit-code|no-color|word-diff|stat)"
)
_MAX_FOLDERS = 32
_MAX_MATCHES = 1000
_MAX_WILD_LEVELS = 2


def read_by(part: Part) -> list[Word]:
    if part[0].text not in _READERS:
        return []
    searches_here = part[0].text in ("rg", "ag") or (
        part[0].text.endswith("grep") and any(re.match(r"-\w*[rR]|--recursive", word.text) for word in part)
    )
    operands = _operands(part)
    named = [Word(word.text.removeprefix("if="), word.literal) for word in operands]
    return [*named, Word(".")] if searches_here and len(operands) < 2 else named


def changed_by(part: Part) -> list[Word]:
    program, operands = part[0].text, _operands(part)
    if program == "git" and [word.text for word in operands[:2]] == ["submodule", "add"]:
        return [Word(".gitmodules")]
    if program in ("cp", "ln"):
        return operands if any(re.match(r"-\w*t|--target", word.text) for word in part) else operands[-1:]
    if program == "sed" and any(re.match(r"-[a-zA-Z]*i|--in-place", word.text) for word in part):
        return [word for word in operands if word.text][1:]
    return operands if program in _CHANGERS else []


def read_from_git(part: Part) -> list[Word]:
    """The paths in words such as `HEAD:file`."""
    if len(part) < 3 or part[0].text != "git" or part[1].text not in _GIT_PRINTERS:
        return []
    named = (re.fullmatch(r"(?::\d|[^-:][^:]*|):([^(!^].*)", word.text) for word in part[2:] if word.literal)
    return [Word(match[1]) for match in named if match]


def prints_history(part: Part) -> bool:
    """Whether git may print the content of files that it holds."""
    if len(part) < 2 or part[0].text != "git":
        return False
    patches = any(not word.literal or _PATCH_OPTION.match(word.text) for word in part[2:])
    if part[1].text == "stash":  # When it saves, -u takes in untracked files.
        return patches and (part[2].text in ("show", "list") or not part[2].literal)
    if part[1].text in ("diff", "show") and any(_SUMMARY_OPTION.match(word.text) for word in part[2:]):
        return patches
    return not part[1].literal or part[1].text in _GIT_PRINTERS or (part[1].text in _GIT_LOGS and patches)


def plain_operands(part: Part) -> list[Word]:
    """What follows git's subcommand, less its options but with `--`. Empty unless all of it is understood."""
    if part[1].text not in _GIT_NARROWED_BY_PATHS or not all(word.literal for word in part):
        return []
    rest = [word for word in part[2:] if not _NARROW_OPTION.fullmatch(word.text)]
    return [] if any(word.text.startswith("-") and word.text != "--" for word in rest) else rest


def redirects_git(part: Part) -> bool:
    """Whether git has an option of its own that may change what a path means."""
    own = takewhile(lambda word: word.text.startswith("-"), part[1:])
    return part[0].text == "git" and any(word.text != "--no-pager" for word in own)


def _operands(part: Part) -> list[Word]:
    texts = [word.text for word in part]
    end = texts.index("--") if "--" in texts else len(part)
    valued = (
        Word(word.text.partition("=")[2], word.literal) for word in part[1:end] if word.text[:2] == "--"
    )
    plain = (word for word in part[1:end] if not word.text.startswith("-"))
    return [*(word for word in valued if word.text), *plain, *part[end + 1 :]]


class Locator:
    """Finds the paths that a word may stand for, from each folder that the script may have entered."""

    def __init__(self, scripts: Sequence[Script], terms: Terms) -> None:
        places = self._places = terms.places
        self._variables = {"HOME": places.home, "TMPDIR": terms.tmp, "PWD": Path()}
        self._folders = [places.users.cwd]
        self._is_lost = False
        for part in (part for script in scripts for part in script.parts if part[0].text in ("cd", "pushd")):
            word = next((each for each in part[1:] if not re.fullmatch("-[LPe-]", each.text)), Word("~"))
            folders = list(dict.fromkeys([*self._folders, *self._as_written(word)]))
            self._is_lost |= not self.is_certain(word) or word.text == "-" or len(folders) > _MAX_FOLDERS
            self._folders = folders[:_MAX_FOLDERS]

    def is_certain(self, word: Word) -> bool:
        """Whether `paths` has all that the word can mean."""
        text = self._expanded(word)
        return text is not None and (os.path.isabs(text) or not self._is_lost)

    def paths(self, word: Word) -> Iterator[Path]:
        """Blocks. Without mounts, an absolute path does not lead to an isolated agent's copy."""
        is_moved = self._places.is_mounted or not os.path.isabs(self._expanded(word) or "")
        return (self._places.reached(path) if is_moved else path for path in self._as_written(word))

    def _as_written(self, word: Word) -> Iterator[Path]:
        if (text := self._expanded(word)) is None:
            return
        for folder in self._folders[: 1 if os.path.isabs(text) else None]:
            yield folder / text
            if not word.literal:
                matches = glob.iglob(text, root_dir=self._places.reached(folder))
                yield from (folder / name for name in islice(matches, _MAX_MATCHES))

    def _expanded(self, word: Word) -> str | None:
        text = word.text if word.literal else word.text.replace('"', "")
        start = re.match(r"~(?=/|$)" if word.literal else r"(?:~|\$\{?(HOME|TMPDIR|PWD)\}?)(?=/|$)", text)
        rest = text[start.end() :] if start else text
        if "\0" in text or rest.startswith("~") or not (word.literal or re.fullmatch(r"[\w./*?@+ -]*", rest)):
            return None
        if not word.literal and len(re.findall(r"[*?][^/]*", rest)) > _MAX_WILD_LEVELS:
            return None
        if start:
            return f"{self._variables[start[1] if start.lastindex else 'HOME']}{rest}"
        return rest if rest or word.literal else None
