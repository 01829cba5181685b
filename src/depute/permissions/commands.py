"""What is known about particular programs, and whether a `Bash(...)` rule covers a command."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from depute.permissions.shell_syntax import Part, Script, Word, parse

_OBSERVERS = frozenset(
    {
        "ls",
        "cat",
        "echo",
        "pwd",
        "head",
        "tail",
        "grep",
        "wc",
        "which",
        "diff",
        "stat",
        "du",
        "cd",
        "sleep",
        "true",
    }
)
_GIT_OBSERVERS = frozenset(
    {"status", "log", "diff", "show", "blame", "grep", "rev-parse", "ls-files", "shortlog"}
)
_ACTING_OPTIONS = {
    "find": re.compile(r"-(exec|ok|delete|fprint|fls)"),
    "git": re.compile(r"--(ou|ext|op)|-\w*O"),
    "rg": re.compile(r"--(pre|hostname-bin)"),
}
_FILE_COMMANDS = frozenset({"mkdir", "touch", "rm", "rmdir", "mv", "cp", "sed"})
# These only change how the command after them runs.
_WRAPPERS = frozenset({"timeout", "time", "nice", "nohup", "stdbuf", "command", "builtin"})
_WRAPPER_OPERAND = re.compile(r"-[npv]|-[ioe][L0]|-?\d+(\.\d+)?[smhd]?")
_LAUNCHERS = _WRAPPERS | {
    "env",
    "sudo",
    "doas",
    "xargs",
    "exec",
    "setsid",
    "watch",
    "find",
    "flock",
    "busybox",
}
_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh"})
_MAX_NESTING = 4


def without_wrappers(part: Part) -> Part:
    start = 0
    while start < len(part) - 1 and part[start].text in _WRAPPERS:
        start += 1
        while start < len(part) - 1 and _WRAPPER_OPERAND.fullmatch(part[start].text):
            start += 1
    return part[start:]


def only_observes(part: Part) -> bool:
    program, *arguments = without_wrappers(part) or (Word(""),)
    if acting := _ACTING_OPTIONS.get(program.text):
        if program.text == "git" and not (arguments and arguments[0].text in _GIT_OBSERVERS):
            return False
        return all(word.literal and not acting.match(word.text) for word in arguments)
    return program.text in _OBSERVERS


def script_only_observes(script: Script) -> bool:
    return script.plain and not script.redirects_to_file and all(map(only_observes, script.parts))


def only_moves_files(part: Part) -> bool:
    return bool(part) and without_wrappers(part)[0].text in _FILE_COMMANDS


def removes_critical_path(script: Script, cwd: Path, home: Path) -> bool:
    """`rm` of the root or its children, the home folder, or the working folder or its parents."""
    for part in possible_commands(script):
        for word in part[1:] if part and part[0].text == "rm" else ():
            named = re.sub(r'^"?(~|\$\{?HOME\}?)"?', lambda _: str(home), word.text).removesuffix("*")
            path = Path(posixpath.normpath(cwd / named))
            if word.text[:1] not in "-" and (
                len(path.parts) <= 2 or path == home or cwd.is_relative_to(path)
            ):
                return True
    return False


def covers(specifier: str, part: Part) -> bool:
    """Whether a rule's specifier matches a command as it is written."""
    text = " ".join(word.text for word in part)
    pattern = re.sub(r"[\[?]", r"[\g<0>]", _normalised(specifier))
    return fnmatchcase(text, pattern) or (pattern.endswith(" *") and fnmatchcase(text, pattern[:-2]))


def allows(specifier: str, part: Part) -> bool:
    """As `covers`, but a rule for a program does not stretch to another that it can be told to run."""
    bare = without_wrappers(part)
    if not bare or not bare[0].literal:
        return False
    if bare[0].text == "find" and not only_observes(bare) and not _ACTING_OPTIONS["find"].search(specifier):
        return False
    return covers(specifier, part) or covers(specifier, bare)


def might_cover(specifier: str, part: Part) -> bool:
    """Whether the command could match once its variables and patterns are expanded."""
    known = next((index for index, word in enumerate(part) if not word.literal), None)
    if known is None:
        return False
    written = "".join(f"{word.text} " for word in part[:known])
    fixed, star, _ = _normalised(specifier).partition("*")
    return fixed.startswith(written) or (bool(star) and written.startswith(fixed))


def _normalised(specifier: str) -> str:
    return " ".join(re.sub(r"\s*:\s*\*$", " *", specifier).replace('"', "").replace("'", "").split())


def possible_commands(script: Script, nesting: int = 0) -> Iterator[Part]:
    """Every reading of what the script runs, for deny and ask rules. The unknown is a non-literal word."""
    if script.opaque or nesting > _MAX_NESTING:
        yield (Word("", literal=False),)
    for part in script.parts if nesting <= _MAX_NESTING else ():
        launches = bool(part) and posixpath.basename(part[0].text) in _LAUNCHERS
        for start in range(min(len(part), 16) if launches else min(len(part), 1)):
            yield from _readings(part[start:], nesting)
        if part and part[0].text == "xargs":
            yield from ((*part[start:], Word("", literal=False)) for start in range(1, min(len(part), 16)))


def _readings(part: Part, nesting: int) -> Iterator[Part]:
    yield part
    program, arguments = posixpath.basename(part[0].text), part[1:]
    yield (Word(program, part[0].literal), *arguments)
    if program == "eval":
        inner = [Word(" ".join(word.text for word in arguments), all(word.literal for word in arguments))]
    elif program in _SHELLS:
        # Without an operand, a shell reads its commands from a pipe.
        inner = [word for word in arguments if not word.text.startswith("-")] or [Word("", literal=False)]
    else:
        inner = []
    for word in inner:
        yield from possible_commands(parse(word.text), nesting + 1) if word.literal else [(word,)]
