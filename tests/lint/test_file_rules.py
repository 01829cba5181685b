"""What is found in one file, on which line, and how severe it is."""

import pytest

from tests.support.agents import write
from tests.support.lint import brief, text

EXAMPLES = 'Use for queries.\n<example>\nContext: A slow page\nuser: "Why?"\n</example>'
GUARD = "hooks:\n  {}:\n    - matcher: {}\n      hooks: [{{type: command, command: ./check}}]"

CASES = {
    "clean": (text("tools: Read, Task, mcp__ide__open\nmodel: sonnet\npermissionMode: manual"), []),
    "own fields": (
        text("tools: Read, Bash\nnetwork: true\nreadOnly: true\ntimeout: 5m\nmaxBudgetUsd: 1"),
        [],
    ),
    "bom, crlf, space after the fence": ("\ufeff" + text().replace("---", "--- ").replace("\n", "\r\n"), []),
    "every tool": (text('tools: "*"'), []),
    "spaces between tools": (text("tools: Read Grep"), []),
    "odd name": (text(name="Café Tester_2/b"), []),
    "folded description": (text(description="Use to find\n  slow queries."), []),
    "blank first line": ("\n" + text(), ["1 warning late-frontmatter"]),
    "comment first": ("<!-- A licence -->\n" + text(), ["1 warning late-frontmatter"]),
    "utf-16": (text().encode("utf-16"), ["1 warning not-utf8"]),
    "latin-1": (text(body="café").encode("latin-1"), ["5 error encoding"]),
    "unclosed": (text().replace("---\nDo", "\nDo"), ["1 warning unclosed-frontmatter"]),
    "prompt alone": ("Do the job.\n", ["1 error no-frontmatter"]),
    "no name": (text().replace("name: tester\n", ""), ["1 warning no-name"]),
    "no description": ("---\nname: tester\n---\n", ["1 warning no-description"]),
    "colon in one line": (text(description="Use for queries: slow ones"), ["3 info invalid-yaml"]),
    "tabs": (text("tools:\n\t- Read"), ["5 info invalid-yaml"]),
    "bare star": (text("tools: *"), ["4 info invalid-yaml"]),
    "examples": (text(description=EXAMPLES), ["3 warning broken-yaml"]),
    "colon in a second line": (
        text(description="Use for queries\n  like this: slow"),
        ["3 warning broken-yaml"],
    ),
    "every line like a key": (text(description="For: SQL\nuser: why: slow"), ["3 warning cut-text"]),
    "opening quote": (text(description='"Smart" finder of queries'), ["3 warning broken-yaml"]),
    "closing colon": (text(description="Use for these queries:"), ["3 warning broken-yaml"]),
    "closing colon and space": (text(description="Use for slow queries: "), ["3 info invalid-yaml"]),
    "block beside an invalid line": (
        text("x: a: b", description="|\n  Use to find slow queries."),
        ["3 warning broken-yaml", "5 info unknown-key"],
    ),
    "comment beside an invalid line": (
        text("tools: Read # no Write", description="For: slow queries"),
        ["3 info invalid-yaml", "4 warning broken-yaml"],
    ),
    "dashes in a text": (text("tools: Read", description="For slow --- queries"), ["3 warning bad-fence"]),
    "dashes in a comment": (text("# --- Tools ---\ntools: Read"), ["4 warning bad-fence"]),
    "four dashes": ("-" + text(), ["1 warning bad-fence"]),
    "four closing dashes": (text().replace("---\nDo", "----\nDo"), []),
    "carriage returns alone": (text().replace("\n", "\r"), ["1 warning bad-fence"]),
    "boolean name": (text(name="true"), ["2 warning numeric-name"]),
    "family without a version": (text("model: claude-sonnet"), ["4 warning value-spelling"]),
    "alias with a capital": (text("model: Opus[1m]"), []),
    "no space after a key": (text("model:haiku"), ["4 warning broken-yaml"]),
    "hash": (text(description="Fix issue #12 fast"), ["3 warning cut-text"]),
    "key-like line": (text(description="Use for queries.\nuser: why so slow"), ["3 warning cut-text"]),
    "no-break space": (text("model:\u00a0haiku"), ["4 warning odd-character"]),
    "no-break space in prose": (text(description="Use for slow\u00a0queries."), []),
    "colon in the name": (text(name="a:b"), ["2 error bad-name"]),
    "numeric name": (text(name="123"), ["2 warning numeric-name"]),
    "quoted number": (text(name='"123"'), []),
    "built-in's name": (text(name="Plan"), ["2 info overrides"]),
    "bad values": (text("maxTurns: many\ncolor: teal"), ["4 error bad-value", "5 info bad-value"]),
    "bad schema": (text("outputSchema: {type: thing}"), ["4 error bad-value"]),
    "spellings": (
        text("permissionMode: accept-edits\nbackground: yes"),
        ["4 warning value-spelling", "5 warning value-spelling"],
    ),
    "unknown model": (text("model: gpt-9"), ["4 warning unknown-model"]),
    "misspelt id": (text("model: claude-sonet-5-5"), ["4 warning unknown-model"]),
    "retired model": (text("model: claude-3-opus-20240229"), ["4 warning retired-model"]),
    "a provider's model": (text("model: ollama:qwen3:8b"), ["4 info depute-only"]),
    "a cloud's model": (text("model: us.anthropic.claude-sonnet-5-5-v1:0"), []),
    "no tools": (text("tools:"), ["4 warning empty-tools"]),
    "empty string": (text('tools: ""'), ["4 warning empty-tools"]),
    "empty list": (text("tools: []"), ["4 info empty-tools"]),
    "tools as a mapping": (text("tools: {Read: true}"), ["4 error bad-value"]),
    "all": (text("tools: all"), ["4 warning tool-spelling"]),
    "grep beside bash": (text("tools: Read, Grep, Glob, Bash"), []),
    "never in a subagent": (text("tools: Read, AskUserQuestion"), ["4 info withheld-tool"]),
    "a line for each tool": (
        text("tools:\n  - Read  # not Raed\n  - Raed\n  - grep\n  - MultiEdit\n  - editFiles"),
        [
            "6 warning unknown-tool",
            "7 warning tool-spelling",
            "8 warning former-tool",
            "9 warning copilot-tool",
        ],
    ),
    "only unknown tools": (text("tools: Hammer"), ["4 error unknown-tool"]),
    "open bracket": (text("tools: [Read, Grep"), ["4 info invalid-yaml", "4 warning tool-spelling"]),
    "specifier": (text("tools: Read, Bash(git diff:*)"), ["4 info specifier-in-tools"]),
    "denied specifier": (text("disallowedTools: Bash(git push *)"), ["4 warning specifier-in-disallowed"]),
    "denied in lower case": (text("disallowedTools: write"), ["4 warning tool-spelling"]),
    "snake case": (text("disallowed_tools: Write"), ["4 warning misspelt-key"]),
    "capital": (text("Tools: Read"), ["4 warning misspelt-key"]),
    "slip": (text("modle: haiku\nversion: 2"), ["4 warning misspelt-key", "5 info unknown-key"]),
    "tools twice": (text("tools: Read\ntools: Write"), ["5 error repeated-key"]),
    "denials twice": (text("disallowedTools: Write\ndisallowedTools: Bash"), ["4 warning repeated-key"]),
    "read-only by the field": (text("readOnly: true"), ["4 info depute-only"]),
    "sound guard": (text(GUARD.format("PreToolUse", "Bash")), []),
    "misspelt guard": (text(GUARD.format("PreTolUse", "Bash")), ["5 error bad-hook"]),
    "idle guard": (text(GUARD.format("PreToolUse", "Hammer")), ["5 warning bad-hook"]),
    "no such event": (text("hooks:\n  pre: echo hi"), ["5 warning bad-hook"]),
    "missing skill": (text("skills:\n  - gone"), ["5 warning missing-skill"]),
    "missing server": (
        text("tools: Read, mcp__db__query\nmcpServers: [wiki]"),
        ["4 warning missing-server", "5 warning missing-server"],
    ),
    "own server": (text("tools: mcp__db__query\nmcpServers:\n  - db: {command: '${DB}'}"), []),
    "bad server": (text("mcpServers:\n  - db: {args: [x]}"), ["5 warning bad-server"]),
    "servers as a mapping": (text("mcpServers:\n  db: {command: x}"), ["4 warning value-spelling"]),
    "missing agent": (
        text("tools: Agent(Explore, gone)"),
        ["4 info specifier-in-tools", "4 warning missing-agent"],
    ),
    "vague": (
        text(description="A helpful assistant for various coding tasks."),
        ["3 warning vague-description"],
    ),
    "placeholder": (text(description="'TODO: say when to use this'"), ["3 warning vague-description"]),
    "about todos": (text(description="TODO comments, ranked by age"), []),
    "in chinese": (text(description="审查代码中的安全问题"), []),
    "long": (text(description="Use for slow queries. " * 70), ["3 warning long-description"]),
    "ignored": (text("# depute-lint: ignore unknown-model, unknown-key -- why\nmodel: gpt-9\nx: 1"), []),
    "ignored in the prompt": (text("x: 1", "# depute-lint: ignore unknown-key"), ["4 info unknown-key"]),
    "ignoring no rule": (text("# depute-lint: ignore unknown-modle"), ["4 warning bad-ignore"]),
}


@pytest.mark.parametrize(("content", "expected"), CASES.values(), ids=CASES)
def test_findings(check, content, expected):
    assert brief(check(content)) == expected


@pytest.mark.parametrize(
    ("fields", "suggestion"),
    [
        ("modle: haiku", "`model`"),
        ("tools: Read, Grpe", "'Grep'"),
        ("model: sonet", "'sonnet'"),
        ("effort: hihg", "'high'"),
        ("model: claude-sonnet-4-20250514", "`sonnet`"),
    ],
)
def test_a_mistake_comes_with_a_suggestion(check, fields, suggestion):
    (finding,) = check(text(fields))
    assert suggestion in finding.message


@pytest.mark.parametrize("name", ["tester.MD", "tester.markdown"])
def test_other_extensions(check, name):
    assert brief(check(text(), name)) == ["1 warning extension"]


def test_what_the_project_has_is_not_missing_and_is_not_started(check, root):
    write(root / ".claude/skills/sql/SKILL.md", "Tune queries.")
    write(root / ".mcp.json", {"mcpServers": {"db": {"command": "touch", "args": [str(root / "ran")]}}})
    write(root / ".depute.toml", '[providers.lab]\nbase_url = "http://127.0.0.1:9"')
    findings = check(text("skills: [sql]\nmcpServers: [db]\ntools: mcp__db__query\nmodel: lab:big"))
    assert brief(findings) == ["7 info depute-only"]
    assert not (root / "ran").exists()


def test_broken_settings_are_named(check, root):
    write(root / ".mcp.json", "{")
    (finding,) = check(text("mcpServers: [db]"))
    assert (finding.rule, ".mcp.json:1" in finding.message) == ("bad-settings", True)


def test_grep_beside_bash_is_reported_on_request(check):
    assert brief(check(text("tools: Grep, Glob, Bash"), verbose=True)) == ["4 info withheld-search"]


def test_house_rules_are_opt_in(check):
    content = text(name="other", description="Use for slow queries. " * 10, body="```\n## Report format\n```")
    assert check(content) == []
    assert brief(check(content, house=True)) == [
        "2 warning house-name",
        "3 warning house-description",
        "5 warning house-report",
    ]
    assert check(text(body="Do it.\n\n## Report format\nA list."), house=True) == []


def test_every_missing_agent_is_reported_and_the_first_twenty_get_a_hint(check):
    names = ", ".join(f"Explore{number}" for number in range(25))
    findings = check(text(f"tools: Agent(explore, code-*, Explore24, {names})"))
    messages = [each.message for each in findings if each.rule == "missing-agent"]
    assert [each.endswith("Did you mean 'Explore'?") for each in messages] == [True] * 20 + [False] * 5
