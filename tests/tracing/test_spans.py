import asyncio
import gc
import json

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

import depute
from depute.core.messages import Text
from depute.core.model import Usage
from depute.testing import ModelError, Price, Reply, ScriptedModel, call
from depute.tracing.invocation import Invocation
from tests.support.agents import agent, run_script, write, write_agent
from tests.support.servers import KEY, Fail, ModelServer, Say, set_environ
from tests.support.trees import hand, run_tree

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
READ = call("Read", file_path="app.py")


def errors(collector, start):
    spans = collector.named(start)
    assert [span.has_failed for span in spans] == ["error.type" in span.facts for span in spans]
    return [span.facts.get("error.type") for span in spans]


def test_each_child_is_under_the_call_that_started_it(collector, project):
    write_agent(project, "boss", "tools: Agent")
    calls = [hand("boss", "boss"), hand("late", "Plan", run_in_background=True)]
    parts = {"main": [calls, "Done."], "boss": [hand("leaf", "Explore"), "Done."], "leaf": [READ, "Done."]}
    run_tree(parts | {"late": ["Done."]})
    (top,) = (span for span in collector.spans if not span.parent)
    boss = f"{top.name} > execute_tool Agent > invoke_agent boss"
    leaf = f"{boss} > execute_tool Agent > invoke_agent Explore"
    late = f"{top.name} > execute_tool Agent > invoke_agent Plan"
    assert {f"{leaf} > execute_tool Read", f"{leaf} > chat scripted", f"{late} > chat scripted"} <= set(
        collector.paths()
    )
    (child,), (background,) = collector.named("invoke_agent boss"), collector.named("invoke_agent Plan")
    ids = {span.id: span.facts.get("gen_ai.tool.call.id") for span in collector.spans}
    assert (ids[child.parent], ids[background.parent]) == ("call_1", "call_2")
    assert (child.facts["depute.background"], background.facts["depute.background"]) == (False, True)
    assert len({(span.trace, span.facts["gen_ai.conversation.id"]) for span in collector.spans}) == 1
    assert all(top.start <= span.start <= span.end <= top.end for span in collector.spans)


def test_a_continued_child_is_under_the_message(collector):
    main = [hand("leaf", "Explore", name="scout"), call("SendMessage", to="scout", message="More."), "Done."]
    run_tree({"main": main, "leaf": [Reply((Text("Done."),), usage=Usage(10, 1))]})
    first, second = collector.named("invoke_agent Explore")
    assert second.parent == collector.named("execute_tool SendMessage")[0].id
    assert [each.facts["depute.resumed"] for each in (first, second)] == [False, True]
    assert [each.facts["gen_ai.usage.input_tokens"] for each in (first, second)] == [10, 10]


def test_a_request_with_its_retries_usage_and_cost(collector, monkeypatch):
    script = [Fail(529, headers={"retry-after": "0"}), Say("Done.", usage=Usage(100, 7, 2000, 30))]
    with ModelServer(script) as server:
        set_environ(monkeypatch, server.environ())
        report = depute.run(agent(tools=[]), "Go.", model="haiku")
    (chat,), (invocation,) = collector.named("chat"), collector.named("invoke_agent tester")
    shared = {
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": report.model,
        "gen_ai.agent.id": report.id,
        "gen_ai.usage.input_tokens": 2130,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.cache_read.input_tokens": 2000,
        "gen_ai.usage.cache_creation.input_tokens": 30,
        "depute.cost_usd": report.cost_usd,
    }
    assert (shared | {"gen_ai.response.finish_reasons": ["stop"]}).items() <= chat.facts.items()
    assert (shared | {"depute.status": "completed"}).items() <= invocation.facts.items()
    assert (chat.events, chat.is_client, chat.has_failed) == (["depute.retry"], True, False)
    assert chat.resource["service.name"] == "depute"


def test_a_fallback_has_a_span_of_its_own(collector, monkeypatch):
    with ModelServer([Fail(404), "Done."]) as server:
        set_environ(monkeypatch, server.environ("gemini"))
        depute.run(agent(tools=[]), "Go.", model="gemini:first", fallback_model="gemini:second")
    assert (errors(collector, "chat first"), errors(collector, "chat second")) == (["model_error"], [None])
    assert {span.facts["gen_ai.provider.name"] for span in collector.spans} == {"gcp.gemini"}
    assert not any("depute.cost_usd" in span.facts for span in collector.named("chat second"))
    assert errors(collector, "invoke_agent") == [None]


def misbehave(project):
    write(project / "private.txt", f"private words {KEY}")
    script = [
        call("Read", file_path="private.txt"),
        call("Read", file_path="private-and-missing.txt"),
        call("Read", file_path="app.py"),
        call("private tool"),
        ModelError(f"private failure {KEY}"),
    ]
    who = agent(prompt="private prompt", description="private description")
    run_script(script, who, f"private task {KEY}", disallowed_tools=["Read(app.py)"])


def test_failures_have_a_type_and_no_text(collector, project):
    misbehave(project)
    assert errors(collector, "execute_tool Read") == [None, "tool_error", "denied"]
    assert errors(collector, "execute_tool unknown") == ["tool_error"]
    assert errors(collector, "chat") == [None] * 4 + ["model_error"]
    assert errors(collector, "invoke_agent") == ["model_error"]
    assert b"private" not in collector.data
    assert b"app.py" not in collector.data


def test_content_on_request_and_never_a_key(collector, project, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    misbehave(project)
    (invocation,), read = collector.named("invoke_agent"), collector.named("execute_tool Read")[0]
    task = [{"role": "user", "parts": [{"type": "text", "content": "private task [hidden]"}]}]
    assert json.loads(invocation.facts["gen_ai.input.messages"]) == task
    assert "private prompt" in invocation.facts["gen_ai.system_instructions"]
    assert "private failure" in invocation.facts["depute.error"]
    assert json.loads(read.facts["gen_ai.tool.call.arguments"]) == {"file_path": "private.txt"}
    assert "private words" in read.facts["gen_ai.tool.call.result"]
    (news,) = json.loads(collector.named("chat")[1].facts["gen_ai.input.messages"])
    assert (news["role"], news["parts"][0]["type"]) == ("tool", "tool_call_response")
    assert KEY.encode() not in collector.data
    used = {name for span in collector.spans for name in span.facts if name.startswith("gen_ai")}
    assert used <= {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI")}


async def test_stopping_ends_and_sends_what_was_under_way(collector):
    asked = asyncio.Event()

    async def script(request):
        if request.messages[0].text.startswith("Go."):
            return hand("leaf", "Explore")
        asked.set()
        return await asyncio.Event().wait()

    async with depute.Runtime(model=ScriptedModel(script)) as runtime:
        runtime.start(agent(), "Go.")
        await asked.wait()
        runtime.stop()
    assert [span.facts["depute.status"] for span in collector.named("invoke_agent")] == ["cancelled"] * 2
    assert errors(collector, "invoke_agent") == [None, None]
    assert errors(collector, "chat") == [None, "cancelled"]
    assert len(collector.named("execute_tool Agent")) == 1


@pytest.mark.parametrize(("header", "trace"), [(f"00-{'ab' * 16}-{'cd' * 8}-01", "ab" * 16), ("junk", None)])
def test_traceparent(collector, monkeypatch, header, trace):
    monkeypatch.setenv("TRACEPARENT", header)
    run_script(["Done."], agent(tools=[]))
    (span,) = collector.named("invoke_agent")
    assert (span.trace == "ab" * 16, span.parent) == (bool(trace), "cd" * 8 if trace else "")


@pytest.mark.slow
async def test_a_thousand_agents_lose_no_span_and_leave_nothing_behind(collector):
    model = ScriptedModel(lambda each: READ if len(each.messages) == 1 else "Done.", price=Price(1, 1))
    async with depute.Runtime(model=model) as runtime:
        reports = [each async for each in runtime.map(agent(tools=["Read"]), ["Go."] * 1000)]
        gc.collect()
        assert not any(isinstance(each, Invocation) for each in gc.get_objects())
    assert len(collector.spans) == 4000
    spent = sum(span.facts["depute.cost_usd"] for span in collector.named("chat"))
    assert spent == pytest.approx(sum(each.cost_usd for each in reports))
