"""Tool names, and the `Tool(specifier)` syntax that agent files, settings and flags share."""

import re
import unicodedata
from collections.abc import Set
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from depute.core.errors import nearest
from depute.core.steps import step_in

READING_TOOLS = ("Read", "Grep", "Glob")
EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
DELEGATING_TOOLS = ("Agent", "SendMessage", "TaskStop")
MCP_SEARCH, MCP_CALL = "SearchTools", "CallTool"
"""The fixed pair behind which many MCP tools sit. The second takes `name` and `arguments`."""

# Every name that Claude Code knows, whether or not depute provides the tool.
KNOWN_TOOLS = (
    *("Read", "Write", "Edit", "Bash", "Grep", "Glob", "NotebookEdit", "WebFetch", "WebSearch", "TodoWrite"),
    *("Agent", "SendMessage", "TaskStop", "TaskOutput", "ListAgents", "Skill", "ToolSearch", "Monitor"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "CronCreate", "CronDelete", "CronList", "LSP"),
    *("EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree", "AskUserQuestion", "PowerShell"),
    *("ListMcpResourcesTool", "ReadMcpResourceTool", "WaitForMcpServers", "Artifact", "Workflow"),
    *("EndConversation", "PushNotification", "RemoteTrigger", "ReportFindings", "ScheduleWakeup"),
    *("SendFeedback", "SendUserFile", "ShareOnboardingGuide", "SubagentHandback", "TeamCreate", "TeamDelete"),
)
_FORMER_NAMES = {
    "Task": "Agent",
    "MultiEdit": "Edit",
    "LS": "Glob",
    "NotebookRead": "Read",
    "TodoRead": "TodoWrite",
    "BashOutput": "TaskOutput",
    "AgentOutputTool": "TaskOutput",
    "KillShell": "TaskStop",
    "KillBash": "TaskStop",
    "SlashCommand": "Skill",
}
_RULE = re.compile(r"\s*+([^\s()]++)\s*+(?:\((.*)\))?\s*+", re.DOTALL)
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_*-]")
_WILDCARDS = frozenset("*?[")
_SEPARATORS = frozenset(",;|[]\"'`\u2018\u2019\u201c\u201d\uff0c\u3001")


@lru_cache(maxsize=256)
def fold(name: str) -> str:
    """A name without the letter case and separators that people vary."""
    return re.sub(r"[\s_-]", "", name).casefold()


def _as_name(text: str) -> str:
    return fold(unicodedata.normalize("NFC", text))


def short_names(name: str) -> set[str]:
    """What a plugin holds as `plugin:folder:name` also answers to `folder:name`, `plugin:name` and `name`."""
    parts = name.split(":")
    endings = {":".join(parts[start:]) for start in range(len(parts))}
    return endings | {f"{parts[0]}:{parts[-1]}"} if parts[1:] else endings


def spellings(name: str) -> set[str]:
    """All that an agent or a skill answers to, in the form in which rules compare names."""
    return short_names(_as_name(name))


def _fits(pattern: str, spelt: Set[str]) -> bool:
    if _WILDCARDS.isdisjoint(pattern := _as_name(pattern)):
        return pattern in spelt
    return any(fnmatchcase(each, pattern) for each in spelt)


_CURRENT_NAME = {fold(name): name for name in KNOWN_TOOLS} | {
    fold(former): current for former, current in _FORMER_NAMES.items()
}


def current_name(tool: str) -> str:
    return _CURRENT_NAME.get(fold(tool), tool)


class Rule(Struct, frozen=True):
    tool: str
    specifier: str | None = None

    def __str__(self) -> str:
        return self.tool if self.specifier is None else f"{self.tool}({self.specifier})"

    def names(self, tool: str) -> bool:
        """Whether the rule is about `tool`, by name, by pattern or by MCP server."""
        if self.tool.startswith("mcp__") and tool.startswith(f"{self.tool}__"):
            return True
        return fnmatchcase(tool, self.tool)

    def restricts(self, tool: str) -> bool:
        """As `names`, in any letter case."""
        return Rule(self.tool.lower()).names(tool.lower())

    def grants(self, tool: str) -> bool:
        """As `names`, but a pattern allows nothing unless it stays within one MCP server."""
        is_narrow = re.match(r"mcp__[^*?\[]+__|[^*?\[]+$", self.tool)
        return bool(is_narrow) and self.names(tool)

    def names_skill(self, name: str, arguments: str) -> bool:
        """Whether this is `Skill(name)`, or `Skill(name PATTERN)` with a pattern that the arguments fit."""
        for entry in (self.specifier or "").split(","):
            listed, _, pattern = " ".join(entry.strip(" \"'").split()).removeprefix("/").partition(" ")
            is_named = any(_fits(each, spellings(name)) for each in (listed, listed.removesuffix(":*")))
            given = " ".join(arguments.split())
            if is_named and (fnmatchcase(given, pattern or "*") or f"{given} *" == pattern):
                return True
        return False

    def names_agent(self, name: str) -> bool:
        """Whether this is `Agent(a, b)` with `name` in its list, spelt in any way that would find it."""
        return self.names_agent_among(spellings(name))

    def names_agent_among(self, spelt: Set[str]) -> bool:
        """The same for many agents at once, given their `spellings`."""
        if self.tool != "Agent" or not self.specifier or self.is_step:
            return False
        listed = re.split("[,;|]", self.specifier)
        # A name may hold spaces, and people separate names with them too.
        patterns = (*listed, *(word for each in listed for word in each.split()))
        return any(_fits(each.strip(" \"'"), spelt) for each in patterns)

    @property
    def is_step(self) -> bool:
        return step_in(self.specifier) is not None

    @property
    def is_known(self) -> bool:
        return self.tool in KNOWN_TOOLS or self.tool.startswith("mcp__") or "*" in self.tool


class PlacedRule(Struct, frozen=True):
    """A permission rule, with where it was written."""

    rule: Rule
    source: str
    anchor: Path
    """The folder that a path beginning with one slash starts from."""

    def __str__(self) -> str:
        return f"{self.rule} in {self.source}"


class Rules(Struct, frozen=True):
    allow: tuple[PlacedRule, ...] = ()
    ask: tuple[PlacedRule, ...] = ()
    deny: tuple[PlacedRule, ...] = ()

    def __add__(self, other: "Rules") -> "Rules":
        return Rules(self.allow + other.allow, self.ask + other.ask, self.deny + other.deny)


@lru_cache(maxsize=256)
def parse_rule(text: str) -> Rule:
    """One rule, under its tool's current name. Raises `ValueError` for anything else."""
    match = _RULE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a tool name or Tool(specifier)")
    tool, specifier = current_name(match[1]), (match[2] or "").strip()
    if tool.lower().startswith("mcp__"):  # People write a server's name as its configuration has it.
        tool = f"mcp__{_NOT_IN_NAMES.sub('_', tool[5:])}"
    # For a path, `*` is a pattern, and a rule with a pattern covers the tool's whole family.
    is_bare = not specifier or (specifier == "*" and tool not in READING_TOOLS + EDITING_TOOLS)
    return Rule(tool, None if is_bare else specifier)


def server_tool(server: str, tool: str) -> str:
    """What rules call a tool of an MCP server."""
    return _NOT_IN_NAMES.sub("_", f"mcp__{server}__{tool}")


def with_nearest_tool(rule: Rule) -> Rule:
    """A restriction on a misspelt tool, moved to the tool that was meant."""
    meant = None if rule.is_known else nearest(fold(rule.tool), _CURRENT_NAME, cutoff=0.74)
    return Rule(_CURRENT_NAME[meant], rule.specifier) if meant else rule


def split_rules(text: str) -> list[str]:
    """The entries of a list that is separated by commas or spaces. Raises `ValueError` on a stray bracket."""
    entries: list[str] = []
    depth = start = 0
    for position, char in enumerate(f"{text} "):
        depth += (char == "(") - (char == ")")
        if depth < 0:
            break
        if depth == 0 and (char.isspace() or char in _SEPARATORS):
            entry, start = text[start:position], position + 1
            if entry.startswith("(") and entries:
                entries[-1] += entry
            elif entry not in ("", "-"):
                entries.append(entry)
    if depth:
        raise ValueError(f"the parentheses of {text!r} do not pair up")
    return entries
