"""Agent files of every format, damaged."""

import json
import re
from functools import cache
from pathlib import Path

import msgspec
import pytest
import yaml

import depute
from depute.core.rules import parse_rule
from depute.definitions.loading import load_all, load_flag
from tests.definitions.foreign.support import FOLDERS, text_of
from tests.support.agents import write
from tests.support.fuzzing import fuzzed, grows_linearly, mutated, pumped, retyped, shown

OTHER_PEOPLES = Path(__file__).parents[3] / "shared" / "agent-files"
PLACES = {"claude": ".claude/agents/{}.md", **FOLDERS, "opencode.json": "opencode.json"}
SERVER = {"command": "db", "args": ["-r"], "env": {"A": "b"}}
GUARD = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "check"}]}]}
PERMISSIONS = {"edit": "deny", "bash": {"*": "ask", "git log*": "allow"}, "task": {"*": "deny"}}
FIELDS = {
    "claude": {
        "tools": ["Read", "Bash(git diff:*)", "Agent(a, b)"],
        "disallowedTools": "Write, Edit",
        "model": "sonnet",
        "maxTurns": 5,
        "timeout": "5m",
        "maxBudgetUsd": 0.5,
        "permissionMode": "plan",
        "hooks": GUARD,
        "mcpServers": [{"db": SERVER}],
        "skills": ["a"],
        "readOnly": True,
        "outputSchema": {"type": "object", "properties": {"a": {"enum": ["no", 1]}}},
    },
    "gemini": {"tools": ["read_file", "mcp_db_*"], "timeout_mins": 2, "mcpServers": {"db": SERVER}},
    "copilot": {"tools": ["read", "db/*"], "agents": ["a"], "mcp-servers": {"db": SERVER}, "hooks": GUARD},
    "cursor": {"readonly": True, "is_background": False, "model": "fast"},
    "opencode": {"mode": "subagent", "steps": 3, "tools": {"write": False}, "permission": PERMISSIONS},
}
CODEX = """sandbox_mode = "read-only"
approval_policy = "untrusted"
skills.config = [{ name = "a", enabled = false }]
[features]
shell_tool = false
[mcp_servers.db]
url = "https://db.test"
enabled_tools = ["query"]
tool_timeout_sec = 5
env_http_headers = { A = "B" }"""
OPENCODE = {
    "permission": PERMISSIONS,
    "agent": {"it": {"description": "A test agent.", "prompt": "{file:a.md}", **FIELDS["opencode"]}},
    "mcp": {"db": {"type": "local", "command": ["db"]}},
}
WORDS = (
    *("---\n", "...\n", "\n  ", "\n- ", ": ", "&a ", "*a", "<<: ", "!!set ", "? ", "|\n", ">-\n", " # "),
    *("\ntools: ", "\ndescription: ", "\nk: v", "\nuser: ", "<example>", "</example>", "<!--", "-->", "```"),
    *("Bash(", "Read, ", "mcp__", "null", "true", "1e999", '"\\ud800"', "\\ud800", "\\0", "\\n", " -- "),
    *('"""', "\n[a]\n", "a.", " = ", "//", "/*", "{file:", "{env:", "${", "inf", "1979-05-27", "usd"),
)
FORMATS = pytest.mark.parametrize("format", PLACES)


def written(format, fields):
    if format == "opencode.json":
        return json.dumps(fields, indent=1)
    return text_of(format, yaml.safe_dump(fields))


@cache
def samples(format):
    """Ours, which use every field, and the start of real ones."""
    own = text_of(format, CODEX) if format == "codex" else written(format, FIELDS.get(format, OPENCODE))
    paths = sorted(OTHER_PEOPLES.glob(f"{format}/**/*.*"))
    paths += sorted(Path(depute.__file__).parent.glob("catalog/agents/*.md")) * (format == "claude")
    real = [path.read_text(errors="replace") for path in paths if path.is_file()]
    return [
        [own],
        [text if format == "codex" else text[: text.find("\n---") + 300] for text in real] or [own],
    ]


def sample(chance, format):
    return chance.choice(chance.choice(samples(format)))


def damaged(chance, format):
    if format != "codex" and chance.random() < 0.3:
        return written(format, retyped(chance, FIELDS.get(format, OPENCODE)))
    return mutated(chance, sample(chance, format), WORDS)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    return lambda format, text: load_all(write(folder / PLACES[format].format("it"), text), "project")


@FORMATS
@fuzzed()
def test_a_damaged_file_gives_an_agent_that_can_be_stored_or_a_reason(load, format, chance):
    text = shown(damaged(chance, format))
    for found in load(format, text):
        errors = [each for each in found.problems if each.severity == "error" or each.rule == "not-run"]
        assert found.agent or errors
        assert all(1 <= each.line <= len(text.splitlines()) + 1 for each in found.problems)
        msgspec.json.encode([found.name, found.agent, found.problems])


RESTRICTED = {
    "claude": ("tools: Read, Grep", "disallowedTools: Write, Edit", "tools:\n  - Read\n  - Grep"),
    "gemini": ("tools: [read_file]",),
    "copilot": ("tools: ['read']",),
    "cursor": ("readonly: true",),
    "opencode": ("permission:\n  edit: deny", "tools:\n  write: false\n  edit: false"),
    "codex": ('sandbox_mode = "read-only"',),
}


def may_write(agent):
    def names(entries):
        return any(rule.names("Write") and not rule.specifier for rule in map(parse_rule, entries))

    is_granted = agent.tools is None or names(agent.tools)
    return is_granted and not (agent.read_only or names(agent.disallowed_tools))


def short_of_the_prompt(before):
    """Past a closing fence and then a gap, a restriction is prompt text to any reader."""
    return re.sub(r"(?s)(\n\s*---.*?)\n\s*(\n|---|\Z).*", r"\1", before)


def damaged_around(chance, format):
    """The restriction keeps its own lines, and all before and after them may change."""
    restriction = chance.choice(RESTRICTED[format])
    more = "model = 'a'" if format == "codex" else "model: sonnet\ncolor: red"
    before, after = text_of(format, f"@\n{more}").split("\n@\n")
    before, after = (
        mutated(chance, each, WORDS) if chance.random() < 0.7 else each for each in (before, after)
    )
    return f"{short_of_the_prompt(before)}\n{restriction}\n{after}"


@pytest.mark.parametrize("format", RESTRICTED)
@fuzzed()
def test_no_damage_around_a_restriction_lets_the_agent_write(load, format, chance):
    text = shown(damaged_around(chance, format))
    assert not [each for each in load(format, text) if each.agent and may_write(each.agent)]


@fuzzed()
def test_no_damage_around_the_tools_of_a_real_agent_adds_to_them(load, chance):
    text = chance.choice([each for each in samples("claude")[1] if "\ntools: " in each])
    before, line, after = re.split(r"(\ntools: .*\n)", text, maxsplit=1)
    (sound,) = load("claude", text)
    parts = chance.choice(
        [
            (short_of_the_prompt(mutated(chance, before, WORDS)), after),
            (before, mutated(chance, after, WORDS)),
        ]
    )
    (found,) = load("claude", shown(line.join(parts)))
    assert not (found.agent and sound.agent and may_write(found.agent) and not may_write(sound.agent))


@pytest.mark.timed
@FORMATS
@fuzzed(0.2)
def test_the_work_on_a_file_grows_linearly(load, format, chance):
    run = pumped(chance, sample(chance, format), WORDS)
    assert grows_linearly(lambda text: load(format, text), *run)


@pytest.mark.parametrize(
    ("format", "text", "rule", "line"),
    [
        ("cursor", "---\n---\n\nname: it\nreadonly: true\nDo the job.\n", "buried-restriction", 5),
        ("cursor", "\0--\nname: it\nreadonly: true\n---\nGo on.\n", "buried-restriction", 3),
        ("codex", text_of("codex", '[features]\nsandbox_mode = "read-only"'), "buried-restriction", 5),
        ("codex", text_of("codex", f"{'a.' * 200}a = 1"), "too-deep", 1),
        ("claude", text_of("claude", f"a: {'[' * 2000}{']' * 2000}"), "too-deep", 4),
        ("gemini", text_of("gemini", "tools: [read_file]\n*"), "bad-value", 4),
        ("cursor", "---\nname: it\n  ---\nreadonly: true\nGo on.", "buried-restriction", 4),
    ],
    ids=[
        "fence typed twice",
        "stray NUL",
        "below a table",
        "long dotted key",
        "past libyaml's depth",
        "bullet",
        "indent",
    ],
)
def test_slips_that_reject_a_file(load, format, text, rule, line):
    (found,) = load(format, text)
    errors = [(each.rule, each.line) for each in found.problems if each.severity == "error"]
    assert errors.count((rule, line)) == 1


def test_half_a_character_in_json_is_replaced(load, tmp_path):
    fields = {"it": {"prompt": "\ud83d \U0001f600 \\ud83d"}}
    found = [*load("opencode.json", json.dumps({"agent": fields})), *load_flag(json.dumps(fields), tmp_path)]
    assert [each.agent.prompt for each in found] == ["\ufffd \U0001f600 \\ud83d"] * 2
    with pytest.raises(depute.UsageError, match="too long"):
        load_flag(f'{{"it": {"9" * 5000}}}', tmp_path)
