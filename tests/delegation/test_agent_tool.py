import json

import pytest

import depute
from depute import UsageError
from depute.core.text import estimate_tokens
from depute.delegation.mentions import mentions
from depute.journal.summary import Summary
from depute.testing import ModelError, call
from tests.support.agents import agent, write, write_agent
from tests.support.trees import Cast, hand, heard, run_tree

pytestmark = pytest.mark.usefixtures("project")

READ = call("Read", file_path="app.py")


def test_a_child_gets_its_task_and_none_of_its_parents_history(project):
    write_agent(project, "Fact Finder", "tools: Read", "Find facts.")
    parts = {"main": [READ, hand("find it", "fact_finder"), "Done."], "find": [READ, "42, at app.py:1."]}
    (main, child), model = run_tree(parts, "main with a secret")
    first = model.of("find")[0]
    assert [message.text for message in first.messages] == ["find it"]
    assert (first.system.split("\n")[0], [tool.name for tool in first.tools]) == ("Find facts.", ["Read"])
    assert (child.parent, child.agent, child.status) == (main.id, "Fact Finder", "completed")
    assert heard(model.of("main")[-1]) == (
        f"[Fact Finder {child.id}: completed. Tool calls: 1.]\n"
        '<subagent authority="none">\n42, at app.py:1.\n</subagent>'
    )
    assert (child.tokens_read, child.tokens_returned) == (estimate_tokens(heard(model.of("find")[1])), 6)


def test_the_old_name_works_and_the_type_may_be_left_out():
    reports, _ = run_tree({"main": [call("Task", prompt="sub", description="d"), "Done."], "sub": ["Hi."]})
    assert [each.agent for each in reports] == ["main", "general-purpose"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subagent_type": "explorer"}, "Did you mean 'Explore'"),
        ({"subagent_type": "broken"}, "cannot be used"),
        ({"subagent_type": "toolless"}, "none of the tools"),
        ({"subagent_type": "toolless", "run_in_background": True}, "none of the tools"),
        ({"model": "openai:gpt-5"}, "Invalid enum value"),
        ({"prompt": " "}, "prompt is empty"),
        ({"owns": ["/"]}, "outside the project"),
    ],
)
def test_a_child_that_cannot_start_is_an_error_for_its_parent_alone(project, arguments, message):
    write_agent(project, "broken", "maxTurns: many")
    write_agent(project, "toolless", "tools: LSP")
    (main,), model = run_tree({"main": [call("Agent", **{"prompt": "sub"} | arguments), "Done."]})
    assert (main.status, main.turns) == ("completed", 2)
    assert message in model.results[0].content


def test_a_file_added_or_edited_during_the_run_applies_to_the_next_delegation(project):
    def then_write(body, turn):
        return lambda _: write_agent(project, "late", body=body) and turn

    turns = [
        then_write("First.", READ),
        hand("sub", "late"),
        then_write("Other.", hand("sub", "late")),
        "Done.",
    ]
    _, model = run_tree({"main": turns, "sub": ["Hi."]})
    assert [request.system.split("\n")[0] for request in model.of("sub")] == ["First.", "Other."]
    assert "- late: A test agent." in heard(model.of("main")[1])
    assert "- late" not in heard(model.of("main")[2])


def test_a_large_catalog_stays_in_its_budget_with_search_behind_it(project):
    for number in range(500):
        about = f"Knows all about topic{number}. " + "It is thorough and careful. " * 60
        write(
            project / f".claude/agents/a{number}.md", f"---\nname: a{number}\ndescription: {about}\n---\nGo."
        )
    turns = [call("SearchAgents", query="topic377"), hand("sub", "a499"), "Done."]
    reports, model = run_tree({"main": turns, "sub": ["Hi."]}, "main topic250")
    listing = model.requests[0].system.split("# Agents that you can start\n")[1].split("\n\n#")[0]
    assert estimate_tokens(listing) <= 2000
    assert "- a250: " in listing
    assert "SearchAgents" in [tool.name for tool in model.requests[0].tools]
    assert heard(model.of("main")[1]).startswith("- a377: ")
    assert reports[1].agent == "a499"


def test_an_agent_from_python_can_be_delegated_to():
    def answer() -> int:
        return 42

    parts = {"main": [hand("sub", "tester"), "Done."], "sub": [call("answer"), heard]}
    assert run_tree(parts, agents=[agent(tools=[answer])])[0][1].text == "42"


@pytest.mark.parametrize(
    ("prompt", "names"),
    [
        ("Ask @agent-code-reviewer.", ["code-reviewer"]),
        ('(@agent-kit:lint), @"My Helper (agent)" and @agent-kit:lint', ["kit:lint", "My Helper"]),
        ("me@agent-smith.com, `@agent-a`, @agent-kit/core\n```\n@agent-b\n```", []),
        ("<input>\nx\n</input> Ask @agent-d", ["d"]),
        ("Look.\n\n<input>\n@agent-c\n</input>", []),
    ],
)
def test_mentions(prompt, names):
    assert mentions(prompt) == names


def test_a_mentioned_agent_runs_although_the_model_ignores_it():
    def script(request):
        return "Sub's word." if request.system.startswith("Answer a question") else heard(request)

    (main, child), _ = run_tree(depute.testing.ScriptedModel(script), "Ask @agent-explore about it")
    assert (child.agent, child.status) == ("Explore", "completed")
    assert "Sub's word." in main.text


def test_a_mentioned_agent_that_the_model_starts_runs_once():
    reports, _ = run_tree({"main": [hand("sub", "Plan"), "Done."], "sub": ["Hi."]}, "main @agent-Plan")
    assert [each.agent for each in reports] == ["main", "Plan"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("explorer", {}, "Did you mean 'Explore'"),
        ("Plan", {"disallowed_tools": ["Agent(Plan)"]}, "may not start"),
        ("Plan", {"tools": ["Read"]}, "may not start"),
    ],
)
def test_a_mention_that_cannot_be_kept_is_refused_before_any_request(name, options, message):
    with pytest.raises(UsageError, match=message):
        run_tree({}, f"main @agent-{name}", **options)


@pytest.mark.parametrize("options", [{"agent": "lead"}, {"settings": {"agent": "lead"}}])
def test_the_main_thread_can_be_an_agent(project, options):
    write_agent(project, "lead", "tools: Read\ninitialPrompt: main comes first\nomitClaudeMd: true", "Lead.")
    write(project / "CLAUDE.md", "House rule.")
    (main,), model = run_tree({"main": ["Done."]}, "Then this.", append_system_prompt="More.", **options)
    (request,) = model.requests
    assert (main.agent, request.messages[0].text) == ("lead", "main comes first\n\nThen this.")
    assert request.system.startswith("Lead.\n\nMore.\n\n# Instructions from CLAUDE.md\nHouse rule.")


def test_a_stranger_cannot_choose_the_main_agent(project):
    write(project / ".claude/settings.json", {"agent": "Plan"})
    assert [run_tree({"main": ["Done."]}, trust=trust)[0][0].agent for trust in (False, True)] == [
        "main",
        "Plan",
    ]


def test_forks_extend_their_parents_request_and_cannot_fork_again():
    def fork_or_end(request):
        return hand("again", "fork") if "You are now a copy" in heard(request) else "Done."

    turns = [READ, [hand("one", "fork"), hand("two", "fork")], fork_or_end, "app.py:1 has it."]
    (main, *forks), model = run_tree({"main": turns})
    parents = model.requests[1]
    for request in model.requests[2:4]:
        assert (request.system, request.tools) == (parents.system, parents.tools)
        assert request.messages[:3] == parents.messages
    assert [(each.agent, each.turns, each.citations[0].verdict) for each in forks] == [
        ("fork", 2, "verified")
    ] * 2
    assert [each.denials[0].tool_name for each in forks] == ["Agent"] * 2
    assert [Summary.of("", depute.read_journal(each.journal)).task for each in forks] == ["one", "two"]
    assert main.text == "Done."


def test_forks_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_FORK_SUBAGENT", "0")
    (_,), model = run_tree({"main": [hand("one", "fork"), "Done."]})
    assert "switched forks off" in model.results[0].content
    assert "- fork" not in model.requests[0].system


def test_a_polite_closing_message_at_the_turn_limit_is_partial(project):
    write_agent(project, "short", "maxTurns: 2")
    turns = [READ, call("Glob", pattern="*"), "All done, thank you!"]
    (_, child), model = run_tree({"main": [hand("sub", "short"), "Done."], "sub": turns})
    assert (child.status, child.cause) == ("partial", "max_turns")
    assert f"{child.id}: partial (max_turns)." in model.results[0].content


def test_a_limit_of_one_agent_is_told_in_the_singular(home):
    write(home / ".config/depute/config.toml", "[limits]\nmax_agents = 1")
    (main, _), _ = run_tree({"main": [[hand("sub")] * 2, "Done."], "sub": ["Hi."]})
    assert [each.reason for each in main.denials] == ["this run has started its limit of 1 agent"]


def test_the_option_for_turns_is_for_the_top_agent():
    turns = [READ, call("Glob", pattern="*"), call("Glob", pattern="*.py"), "Hi."]
    reports, _ = run_tree({"main": [hand("sub"), "Done."], "sub": turns}, max_turns=2)
    assert [(each.status, each.turns) for each in reports] == [("completed", 2), ("completed", 4)]


@pytest.mark.parametrize(("ending", "cause"), [("", "no_report"), (ModelError("Down."), "model_error")])
def test_a_child_that_ends_badly_is_partial_with_its_earlier_text(ending, cause):
    parts = {
        "main": [[hand("bad"), hand("good")], "Done."],
        "bad": [["So far: 42.", READ], ending],
        "good": ["Hi."],
    }
    (_, bad, good), model = run_tree(parts)
    assert (bad.status, bad.cause, bad.text, good.status) == ("partial", cause, "So far: 42.", "completed")
    assert "So far: 42." in model.results[0].content


def test_a_child_with_a_schema_hands_back_json(project):
    write_agent(project, "typed", 'outputSchema: {"type": "object", "required": ["n"]}')
    (_, child), model = run_tree(Cast({"main": [hand("sub", "typed"), "Done."], "sub": ["No.", '{"n": 1}']}))
    assert child.output == json.loads(model.results[0].content.split("\n")[2]) == {"n": 1}


def test_new_agents_that_are_too_many_to_name_are_counted(project):
    def add_agents(_):
        for number in range(300):
            write_agent(project, f"specialist-number-{number}", "tools: Read")
        return READ

    (main,), _ = run_tree({"main": [add_agents, heard]})
    assert f"\n{300 - main.text.count('- specialist-number-')} more can be started by name" in main.text
