import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute import Agent, UsageError
from depute.definitions.loading import load_file, load_flag
from tests.support.agents import write

CLEAN = """---
name: café
description: Reviews naïve code.
tools: Read, Grep
model: haiku
---
Look.

Report.
"""
CORPUS = Path(__file__).parents[3] / "shared" / "agent-files"


@pytest.fixture
def load(tmp_path):
    return lambda content: load_file(write(tmp_path / "file.md", content), "project")


@pytest.fixture
def load_fields(load):
    return lambda fields: load(f"---\nname: a\ndescription: Does things.\n{fields}\n---\nBody.\n")


def rules(definition, severity):
    return [(problem.rule, problem.line) for problem in definition.problems if problem.severity == severity]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("---\n", "---  \n"),
        CLEAN.replace("café", "cafe\u0301"),
        CLEAN.replace("café", "“café”"),
        CLEAN.replace(": ", ":\u00a0"),
        CLEAN.replace(": ", ":"),
        CLEAN.replace(": ", " : "),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(": ", " = "),
        CLEAN.replace("tools:", "TOOLS:").replace("name:", "Name:").replace("description:", "Description:"),
        CLEAN.replace("Read, Grep", "Read Grep"),
        CLEAN.replace("Read, Grep", "Read,Grep,"),
        CLEAN.replace("Read, Grep", "Read; Grep # enough"),
        CLEAN.replace("Read, Grep", "[Read, Grep"),
        CLEAN.replace("Read, Grep", '"Read", "Grep"'),
        CLEAN.replace("Read, Grep", "\n\t- Read\n\t- Grep"),
        CLEAN.replace("Read, Grep", "\n- Read\n- Grep"),
        CLEAN.replace("Read, Grep", "Read,\n  Grep"),
        CLEAN.replace("Read, Grep", "\n  * Read\n  * Grep"),
        CLEAN.replace("Read, Grep", "\n* Read\n* Grep"),
        CLEAN.replace("\ntools", "\n# The fewest.\n\ntools"),
        CLEAN.replace("haiku\n---", "haiku\n"),
        "\n" + CLEAN,
        "# A comment\n" + CLEAN,
        "<!-- A licence\nof two lines -->\n\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it_loads_like_the_clean_one(load, content):
    assert load(content).agent == Agent(
        name="café",
        description="Reviews naïve code.",
        tools=("Read", "Grep"),
        model="haiku",
        prompt="Look.\n\nReport.",
    )


def test_what_claude_code_would_drop_gets_a_warning(load):
    assert rules(load("\n" + CLEAN), "warning") == [("late-frontmatter", 1)]
    nameless = load("---\ntools: Read\n---\n")
    assert nameless.name == "file"
    assert rules(nameless, "warning") == [("no-name", 1), ("no-description", 1)]


EXAMPLE = 'Use it.\n\n<example>\nContext: a bug\nuser: "fix it"\nmodel: any\n</example>\nThat is all.'


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Triggers on: GDPR, CCPA", None),
        ("Fix issue #12 fast", None),
        ("Examples:\\n<example>a: b</example>", "Examples:\n<example>a: b</example>"),
        (EXAMPLE, None),
        ('Use it.\nuser: "fix it"\nassistant: "I will"', None),
        ('"Smart" search: finds things', None),
        ("[WIP] *bold* `code`", None),
        ("*Bold* claims", None),
        ("!important work", None),
        ("yes", None),
        ("One line\n  and another", "One line and another"),
        ("One line\n  with: a colon", "One line with: a colon"),
        ("|\n  Two\n  lines", "Two\nlines"),
        ('"Quoted: \\"twice\\"" # a remark', 'Quoted: "twice"'),
        ("'It's quoted'", "It's quoted"),
    ],
)
def test_the_whole_description_and_the_fields_after_it_load(load, written, meant):
    agent = load(f"---\nname: a\ndescription: {written}\ntools: Read\nmodel: opus\n---\nBody.").agent
    assert (agent.description, agent.tools, agent.model) == (meant or written, ("Read",), "opus")


@pytest.mark.parametrize(
    ("written", "tools"),
    [
        (
            "\n- Read - to read files\n- Bash(pytest:*) \u2014 run tests, do not edit",
            ("Read", "Bash(pytest:*)"),
        ),
        ("\n- Read - Grep", ("Read", "Grep")),
        ("Read Grepp Bash", ("Read", "Grepp", "Bash")),
        ("Read, web browser", ("Read", "web", "browser")),
        ("Read, Grep // Write disabled", None),
        ("Read only, cannot write", None),
        ("Read, Edit forbidden", None),
        ("\n- Read files and avoid write", None),
    ],
)
def test_a_remark_among_the_tools_never_grants_one(load_fields, written, tools):
    definition = load_fields(f"tools: {written}")
    assert (definition.agent and definition.agent.tools) == tools
    assert rules(definition, "error") == ([] if tools else [("bad-value", 4)])


@pytest.mark.parametrize(
    "line",
    ["timeout_ms: 120000", "timeout_mins: 2", "timeoutSeconds: 120", "timeout_ms: 2m", "timeout: 120000ms"],
)
def test_a_time_keeps_its_unit(load_fields, line):
    assert load_fields(line).agent.timeout == 120


def test_every_field_loads(load_fields):
    definition = load_fields(
        """tools: [Read, "Bash(git diff:*)", Agent(a, b)]
disallowedTools: Write
model: sonnet
permissionMode: Accept Edits
maxTurns: "12"
skills: [one, two]
mcpServers: [github, {db: {command: serve}}]
hooks: {Stop: []}
memory: project
background: yes
omitClaudeMd: True
effort: XHigh
isolation: worktree
color: Red
initialPrompt: Begin: now
autoCompactWindow: 150,000
experimental: {cacheTtl: 1h}
readOnly: false
network: true
outputSchema: {enum: [yes, no, 1, true]}
maxReportTokens: 500
maxBudgetUsd: $0.50
timeout: 2 minutes"""
    )
    assert definition.agent == Agent(
        name="a",
        description="Does things.",
        prompt="Body.",
        tools=("Read", "Bash(git diff:*)", "Agent(a, b)"),
        disallowed_tools=("Write",),
        model="sonnet",
        permission_mode="acceptEdits",
        max_turns=12,
        skills=("one", "two"),
        mcp_servers=("github", {"db": {"command": "serve"}}),
        hooks={"Stop": []},
        memory="project",
        background=True,
        omit_claude_md=True,
        effort="xhigh",
        isolation="worktree",
        color="red",
        initial_prompt="Begin: now",
        auto_compact_window=150_000,
        cache_ttl="1h",
        read_only=False,
        network=True,
        output_schema={"enum": ["yes", "no", 1, True]},
        max_report_tokens=500,
        max_budget_usd=0.5,
        timeout=120,
    )


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("allowed-tools: Read", "tools", ("Read",)),
        ("Tools: Read", "tools", ("Read",)),
        ("tool: Read", "tools", ("Read",)),
        ("toosl: Read", "tools", ("Read",)),
        ("Allowed Tools: Read", "tools", ("Read",)),
        ("disallowed_tools: Write", "disallowed_tools", ("Write",)),
        ("disalowedTools: Write", "disallowed_tools", ("Write",)),
        ("unallowedTools: Write", "disallowed_tools", ("Write",)),
        ("deny: Write", "disallowed_tools", ("Write",)),
        ("blocked-tools: Write", "disallowed_tools", ("Write",)),
        ("readonly: true", "read_only", True),
        ("max_turns: 3", "max_turns", 3),
        ("maxTurn: 3", "max_turns", 3),
        ("permisionMode: plan", "permission_mode", "plan"),
    ],
)
def test_a_misspelt_restriction_is_honoured_with_a_warning(load_fields, line, field, value):
    definition = load_fields(line)
    assert getattr(definition.agent, field) == value
    assert rules(definition, "warning") == [("misspelt-key", 4)]


@pytest.mark.parametrize(
    ("lines", "line"),
    [
        ("tools: {write: false}", 4),
        ("tools: All tools except Write", 4),
        ("tools: Read, !Bash", 4),
        ("tools: !Bash", 4),
        ("tools: Bash(git diff", 4),
        ("tools: Reed, Grap", 4),
        ("tools: Read\nbut never Bash", 4),
        ("tools: Read\ntools: Bash", 5),
        ("tools: Read\nallowed-tools: Bash", 5),
        ("restrictedTools: Bash", 4),
        ("disallowedTools: anything_dangerous", 4),
        ("readOnly: mostly", 4),
        ("permissionMode: careful", 4),
        ("maxTurns: ten", 4),
        ("maxTurns: 0", 4),
        ("maxBudgetUsd: 0,50", 4),
        ("maxBudgetUsd: nan", 4),
        ("timeout: soon", 4),
        ("outputSchema: [1]", 4),
        ("hooks:\n  PreToolUse: [\n    guard: {", 4),
        ("  tools: Read", 4),
        ("tools Read, Grep", 4),
        ("tools: Read, mcp__github__ *", 4),
        ("initialPrompt: |\n  Go.\n  disallowedTools: Write, Edit", 6),
        ("experimental:\n  tools: Read", 5),
        ("model:\n  readOnly: true", 5),
        ("RestrictedTools: Bash", 4),
        ("permission:\n  edit: deny", 4),
        ("mode: plan", 4),
        ("model: haiku tools: Read", 4),
        ("hooks:\nPreToolUse: []", 5),
        ("---\ntools: Read\n\nThe prompt.", 5),
        ("---\n\nTools: Read", 6),
        ("<example>\n---\n</example>\ntools: Read", 7),
        ("a: " + "[" * 30 + "]" * 30, 4),
        (
            "a: &a [1,1,1,1,1,1,1,1,1]\n"
            + "".join(f"k{i}: &a [*a,*a,*a,*a,*a,*a,*a,*a,*a]\n" for i in range(9)),
            8,
        ),
        ("a: " + "x" * 70_000, 2),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_restriction_that_cannot_be_read_rejects_the_file(load_fields, lines, line):
    definition = load_fields(lines)
    assert definition.agent is None
    assert rules(definition, "error")[0][1] == line


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        ("config:\n  tools: [Read]", "buried-restriction"),
        ("initialPrompt: Go. tools: Read", "buried-restriction"),
        ("config: {tools: Read}", "buried-restriction"),
        ("tools: Read (for reviewing only)", "remark-as-path"),
    ],
)
def test_what_may_have_been_meant_otherwise_gets_a_warning(load_fields, lines, rule):
    assert [name for name, _ in rules(load_fields(lines), "warning")] == [rule]


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("\ntools: Read\n\nThe prompt.", 6),
        (" \n\n  readOnly: true\nThe prompt.", 7),
        ("\nmodel: haiku\ntools:\n  - Read\n\nThe prompt.", 7),
        ("color: red\n\nmodel: haiku\n\ndisallowedTools: Write\n\nThe prompt.", 9),
        ("\ntools: Read\n\nmodel: haiku\n---\nThe prompt.", 6),
        ("\n# Limits\ntools: Read\n\nThe prompt.", 7),
        ("\n---\n\ntools: Read\n\nThe prompt.", 8),
        ("\nskills:\n\n  - one\ntools: Read\n\nThe prompt.", 9),
        ("\nModel: haiku\nDisallowedTools: Write\n\nThe prompt.", 7),
        ("\ntools = Read\n\nThe prompt.", 6),
    ],
)
def test_blank_lines_do_not_hide_a_restriction_below_the_fence(load, body, line):
    definition = load(f"---\nname: a\ndescription: d\n---\n{body}")
    assert (definition.agent, rules(definition, "error")) == (None, [("buried-restriction", line)])


@pytest.mark.parametrize(
    "body",
    [
        "Role: helper\nTools: Read and others",
        "# Helper\n\n- tools: Read and others",
        "note: be brief.\nTools: Read the file before you edit it.",
        "You write agents. Give each:\n\ntools: Read",
        "Example:\n\ntools: Read",
        "important: write them so\n```yaml\ntools: Read\n```",
        "workflow:\n  steps:\n    - name: scan\n      tools: [Grep, Glob]",
    ],
)
def test_a_prompt_may_speak_of_tools(load, body):
    assert load(f"---\nname: a\ndescription: d\n---\n\n{body}").agent.prompt == body


def test_a_template_in_the_body_is_not_taken_for_frontmatter(load):
    body = "Write agents like this:\n\n```\n---\nname: x\ntools: Read\n---\n```"
    assert load(f"---\nname: a\ndescription: d\n---\n{body}").agent.prompt == body


def test_broken_yaml_elsewhere_leaves_the_tools_as_written(load_fields):
    assert load_fields("meta: [unclosed: {\ntools: Read\ncolor: : :").agent.tools == ("Read",)


def test_old_and_lower_case_tools_are_known_and_others_get_a_suggestion(load_fields):
    definition = load_fields("tools: Read, MultiEdit, LS, grep, Task, Wirte")
    assert [problem.message for problem in definition.problems] == [
        "There is no tool 'Wirte'. Did you mean 'Write'?"
    ]


@pytest.mark.parametrize(
    ("value", "tools"), [("*", None), ('"*"', None), ("All tools", None), ("", ()), ("[]", ())]
)
def test_all_tools_and_none(load_fields, value, tools):
    assert load_fields(f"tools: {value}").agent.tools == tools


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        ("# Just notes\n\nText.", "no-frontmatter"),
        ("# Title\n\n---\nText.\n---\n", "no-frontmatter"),
        ("", "no-frontmatter"),
        (CLEAN.encode("cp1252"), "encoding"),
        (CLEAN + "x" * 2**20, "too-large"),
        (CLEAN.replace("café", "a:b"), "bad-name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_agent_is_rejected_with_the_reason(load, content, rule):
    assert [name for name, _ in rules(load(content), "error")] == [rule]


PIECES = st.sampled_from(
    [
        *(
            "name: a",
            "description: b",
            "description: x: y",
            "description: |",
            "  text",
            "user: hi",
            "",
            "# note",
        ),
        *(
            "<example>",
            "</example>",
            "model: [",
            "color: {a: ",
            '"',
            "'",
            "- item",
            "? key",
            "a: &x 1",
            "b: *x",
        ),
        *(
            "\t- tab",
            "...",
            "%YAML 1.1",
            "{",
            "}",
            "hooks:",
            "\x00",
            "\u2028",
            "\x85",
            "a: b\u2029c: d",
            "---",
        ),
    ]
)


@given(before=st.lists(PIECES | st.text(max_size=8), max_size=5), after=st.lists(PIECES, max_size=4))
def test_no_damage_around_a_tools_line_widens_it(tmp_path_factory, before, after):
    text = "\n".join(["---", "name: a", *before, "tools: Read", *after, "---", "Body."])
    agent = load_file(write(tmp_path_factory.getbasetemp() / "fuzz.md", text), "project").agent
    assert agent is None or (agent.tools is not None and "Write" not in agent.tools)


def test_the_agents_flag_takes_json_a_json_file_or_an_agent_file(tmp_path):
    agents = {"a": {"description": "d", "prompt": "p", "tools": ["Read"], "maxTurns": 2, "model": None}}
    expected = Agent(name="a", description="d", prompt="p", tools=("Read",), max_turns=2)
    write(tmp_path / "agents.json", json.dumps(agents).encode("utf-8-sig"))
    write(tmp_path / "a.md", "---\nname: a\ndescription: d\ntools: Read\nmaxTurns: 2\n---\np")
    for argument in (json.dumps(agents), "agents.json", "a.md"):
        assert [each.agent for each in load_flag(argument, tmp_path)] == [expected]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ('{"a": \n{,}}', "--agents:2: not valid JSON"),
        ('{"a": {"tools": [], "tools": null}}', "'tools' is set twice"),
        ('{"a": 1}', "expected"),
        ("missing.json", "cannot be read"),
    ],
)
def test_a_bad_agents_flag_says_what_is_wrong(tmp_path, argument, message):
    with pytest.raises(UsageError, match=message):
        load_flag(argument, tmp_path)


@pytest.mark.skipif(not CORPUS.is_dir(), reason="other people's agent files are not beside this checkout")
def test_other_peoples_files_load_with_the_expected_values():
    rows = [json.loads(line) for line in (CORPUS / "expected.jsonl").read_text().splitlines()]
    wrong = []
    for row in (row for row in rows if "name" in row):
        agent = load_file(CORPUS / row["path"], "project").agent
        loaded = agent and {
            "name": agent.name,
            "description40": agent.description[:40],
            "tools": None if agent.tools is None else list(agent.tools),
            "model": agent.model,
        }
        if not loaded or row | {key: loaded[key] for key in loaded.keys() & row.keys()} != row:
            wrong.append(row["path"])
    assert len(rows) > 600
    assert wrong == []
