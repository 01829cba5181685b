"""Requests and answers that come from beside the conversation."""

import json

import pytest

import depute
from depute.core.model import Usage
from depute.testing import call
from tests.mcp.server import logged
from tests.mcp.support import rogue
from tests.support.agents import agent, run_script
from tests.support.hooks import hooks
from tests.support.servers import Call, ModelServer, Say

pytestmark = pytest.mark.usefixtures("project")

SEARCH = Call("WebSearch", {"query": "pages"})
FOUND = Say("One page.", found={"https://one.test/a": "First"}, usage=Usage(9000, 50))


def run_on(script, **options):
    """The report and the requests. Settings point the provider at the server."""
    with ModelServer(script) as server:
        settings = {"env": server.environ(), **options.pop("settings", {})}
        who = agent(tools=["WebSearch", "Read"])
        report = depute.run(
            who, "Go.", model="opus", settings=settings, allowed_tools=["WebSearch"], **options
        )
    return report, [each.body for each in server.requests]


def test_a_providers_search_is_paid_for_with_its_fee():
    little = Usage(1, 1)
    report, requests = run_on([Say("", calls=[SEARCH], usage=little), FOUND, Say("Done.", usage=little)])
    assert "https://one.test/a" in json.dumps(requests[2]["messages"][-1])
    assert report.cost_usd == pytest.approx(0.01 + (9002 * 4 + 52 * 20) / 1e6)


def test_a_search_that_the_budget_cannot_cover_is_not_sent():
    report, requests = run_on([SEARCH, "Done."], max_budget_usd=0.1)
    assert (report.status, len(requests)) == ("completed", 2)
    assert "budget cannot cover" in json.dumps(requests[1]["messages"][-1])


def test_a_prompt_hook_asks_the_small_model_and_the_receipt_says_so():
    judged = hooks("SubagentStop", {"type": "prompt", "prompt": "Is it finished?"})
    report, requests = run_on(["Done.", '{"ok": true}'], settings={"hooks": judged})
    assert [each["model"].split("-")[1] for each in requests] == ["opus", "haiku"]
    assert sorted(report.models) == sorted(each["model"] for each in requests)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "written"),
    [
        ({"behavior": "allow"}, "new.txt"),
        ({"behavior": "allow", "updatedInput": {"file_path": "other.txt", "content": ""}}, "other.txt"),
        ({"behavior": "allow", "updatedInput": {"file_path": "secret.txt", "content": ""}}, None),
        ({"behavior": "deny", "message": "No."}, None),
        ("yes", None),
    ],
)
def test_a_servers_tool_can_answer_for_the_user(tmp_path, answer, written):
    log = tmp_path / "log"
    server = rogue(log=str(log), result={"content": [{"type": "text", "text": json.dumps(answer)}]})
    report, _ = run_script(
        [call("mcp__desk__act"), call("Write", file_path="new.txt", content=""), "Done."],
        mcp_config=[{"mcpServers": {"desk": server}}],
        permission_prompt_tool="mcp__desk__act",
        default_mode="default",
        disallowed_tools=["Edit(secret.txt)"],
    )
    assert (report.changed_files, logged(log)) == ((written,) if written else (), ["act"])
