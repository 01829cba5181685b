"""What is known about particular programs, and whether a `Bash(...)` rule covers a command."""

import posixpath
import re
from itertools import pairwise, takewhile

from depute.core.globs import fits_stars
from depute.permissions.shell_syntax import UNKNOWN, Part, Script, Word

_OBSERVERS = frozenset(
    {"ls", "cat", "echo", "pwd", "head", "tail", "grep", "wc", "which", "diff", "stat", "du", "cd"}
) | {"sleep", "true", "cut", "tr"}
_GIT_OBSERVERS = frozenset(
    {"status", "log", "diff", "show", "blame", "grep", "rev-parse", "ls-files", "shortlog"}
) | {"describe", "merge-base", "rev-list", "ls-tree", "show-ref", "for-each-ref", "name-rev", "check-ignore"}
# These only list, when all that follows them is of this form.
_GIT_LISTING = re.compile(
    r"""(branch|tag) ( \ (-[arv]+ | -n\d* | --(all|remotes|verbose|show-current|no-color|(sort|format)=\S+))
                    | \ (-l | --(list|contains|merged|no-merged|points-at)) (\ [^-\s]\S*)? )*
    | remote (\ -v | \ get-url\ \S+)? | (stash|worktree)\ list | reflog (\ show)? (\ -\d+)?
    | config (\ --(local|global))? \ (-l | --list | (--get(-all)?\ )? \w[\w-]*\.\S+)""",
    re.VERBOSE,
)
_ACTING_OPTIONS = {
    "find": re.compile(r"-(exec|ok|delete|fprint|fls)"),
    "git": re.compile(r"--(ou|ext|op)|-\w*O"),
    "sort": re.compile(r"-\w*o|--(o|co)"),
    "rg": re.compile(r"--(pre|hostname-bin)"),
}
_FILE_COMMANDS = frozenset({"mkdir", "touch", "rm", "rmdir", "mv", "cp", "sed"})
# These only change how the command after them runs.
WRAPPERS = frozenset({"timeout", "time", "nice", "nohup", "stdbuf", "command", "builtin"})
_WRAPPER_OPERAND = re.compile(r"-[npv]|-[ioe][L0]|-?\d+(\.\d+)?[smhd]?")
# sed can run commands and write other files, so only its plainest scripts pass as edits.
_SED_ADDRESS = r"(?:\d+|\$|/(?:\\.|[^\\/\n\[]|\[[^/\n\]]*\])*/)"
_SED_SCRIPT = re.compile(
    rf"""(?: \s* (?:{_SED_ADDRESS} (?:,{_SED_ADDRESS})?)? !?
        (?: [dpq] | s([/|\#,@:]) (?:\\.|(?!\1)[^\\\n\[]|\[(?:(?!\1)[^\n\]])*\])* \1
            (?:\\.|(?!\1)[^\\\n])* \1 [gipI\d]* )
        (?:;|$) )+""",
    re.VERBOSE,
)
_SED_OPTION = re.compile(r"-[nErsz]*(e|i[\w.~]*)?|--(in-place|quiet|regexp-extended)")
_PLAIN = re.compile(r"[\w./:=@+~-]+")
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|glab|hg|svn|npm|npx|pnpm|yarn|bun|deno|uvx?|pipx?|pip3|poetry|pdm|conda|cargo|go|gem|bundle|dotnet"
    r"|mvn|gradlew?|make|just|brew|apt(-get)?|docker|podman|kubectl|helm|terraform|aws|gcloud|az|systemctl"
    r"|python[\d.]*|node|ruby|perl|(ba|z)?sh|env|sudo"
)
# These take one more word to say what they will do.
_HAS_GROUPS = frozenset({"gh", "glab", "aws", "gcloud", "az"})
_GROUPS = frozenset({"run", "exec", "compose", "pip", "-m"})


def without_wrappers(part: Part) -> Part:
    start = 0
    while start < len(part) - 1 and part[start].text in WRAPPERS:
        start += 1
        while start < len(part) - 1 and _WRAPPER_OPERAND.fullmatch(part[start].text):
            start += 1
    if part[start + 1 :] and part[start].text == "xargs" and not part[start + 1].text.startswith("-"):
        return (*part[start + 1 :], UNKNOWN)
    return part[start:]


def only_observes(part: Part) -> bool:
    program, *arguments = without_wrappers(part) or (Word(""),)
    if acting := _ACTING_OPTIONS.get(program.text):
        if program.text == "git" and not _git_only_looks([word.text for word in arguments]):
            return False
        return all(word.literal and not acting.match(word.text) for word in arguments)
    texts = [word.text for word in arguments]
    if program.text == "sed":
        return _is_plain_sed(arguments) and not any(re.match(r"-\w*i|--in", text) for text in texts)
    if program.text == "uniq":  # It writes to its second operand.
        operands = [text for text in texts if not re.match(r"--?\w", text)]
        return all(word.literal for word in arguments) and len(operands) < 2 and "--" not in operands
    return program.text in _OBSERVERS


def _git_only_looks(words: list[str]) -> bool:
    while words[:1] in (["--no-pager"], ["-C"]):
        words = words[2 if words[0] == "-C" else 1 :]
    joined = " ".join(word.replace(" ", "_") for word in words)
    return not _GIT_OBSERVERS.isdisjoint(words[:1]) or bool(_GIT_LISTING.fullmatch(joined))


def script_only_observes(script: Script) -> bool:
    return script.plain and not script.outputs and all(map(only_observes, script.parts))


def only_moves_files(part: Part) -> bool:
    program, *arguments = without_wrappers(part) or (Word(""),)
    return program.text in _FILE_COMMANDS and (program.text != "sed" or _is_plain_sed(arguments))


def _is_plain_sed(arguments: list[Word]) -> bool:
    words = [word.text for word in arguments if word != Word("")]
    options = [text for text in words if text.startswith("-")]
    scripts = [text for before, text in pairwise(words) if re.fullmatch("-[nErsz]*e", before)]
    scripts = scripts or [text for text in words if text not in options][:1]
    return (
        # A variable or a pattern could become another script, unless it starts with a folder.
        all(word.literal or re.fullmatch(r"[\w.]+/[\w./*?-]+", word.text) for word in arguments)
        and all(map(_SED_OPTION.fullmatch, options))
        and all(map(_SED_SCRIPT.fullmatch, scripts))
    )


def covers(specifier: str, part: Part) -> bool:
    """Whether a rule's specifier matches a command as it is written."""
    text = " ".join(word.text for word in part)
    pattern = normalised(specifier)
    return fits_stars(pattern, text) or (pattern.endswith(" *") and fits_stars(pattern[:-2], text))


def allows(specifier: str, part: Part) -> bool:
    """As `covers`, but a rule for a program does not stretch to another that it can be told to run."""
    bare = without_wrappers(part)
    if not bare or not bare[0].literal:
        return False
    if bare[0].text == "find" and not only_observes(bare) and not _ACTING_OPTIONS["find"].search(specifier):
        return False
    if not re.search(r"[*'\"]", specifier) and any(" " in word.text for word in bare):
        return False  # `cp a b --dry-run` is not `cp a "b --dry-run"`.
    return covers(specifier, part) or covers(specifier, bare)


def specifier_for(part: Part) -> str | None:
    """For a rule that allows this command and its like, but not the program's other subcommands."""
    bare = without_wrappers(part)
    words = [word.text for word in takewhile(lambda word: word.literal and _PLAIN.fullmatch(word.text), bare)]
    if not words:
        return None
    if not _HAS_SUBCOMMANDS.fullmatch(posixpath.basename(words[0])):
        return f"{words[0]} *"
    if len(bare) == 1:
        return words[0]
    # Which of the leading options take a value is not known, so after one the whole command is named.
    if len(words) > 1 and words[1].startswith("-") and words[1] != "-m":
        return " ".join(words) if len(words) == len(bare) else None
    count = 3 if words[0] in _HAS_GROUPS or not _GROUPS.isdisjoint(words[1:2]) else 2
    if len(bare) < count:
        return " ".join(words) if len(words) == len(bare) else None
    return f"{' '.join(words[:count])} *" if len(words) >= count else None


def normalised(specifier: str) -> str:
    return " ".join(re.sub(r"\s*:\s*\*$", " *", specifier).replace('"', "").replace("'", "").split())
