import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from depute.testing import call
from depute.tracing import settings
from tests.support.agents import agent, notices_of, results_of, write
from tests.support.cli import COMMAND, depute
from tests.support.collector import Collector
from tests.support.servers import ModelServer, Say, dead_address, set_environ

pytestmark = pytest.mark.usefixtures("project")

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
# These settings are only read. Nothing is sent.
SOMEWHERE = {ENDPOINT: "http://collector.invalid/"}


@pytest.mark.parametrize(
    ("environ", "state"),
    [
        ({}, "off"),
        (SOMEWHERE, "on, to http://collector.invalid/v1/traces, without"),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "https://a.invalid/x"}, "on, to https://a.invalid/x,"),
        (SOMEWHERE | {"OTEL_SDK_DISABLED": "True"}, "off: OTEL_SDK_DISABLED is true"),
        (SOMEWHERE | {"OTEL_TRACES_EXPORTER": "none"}, "off: OTEL_TRACES_EXPORTER is none"),
        (SOMEWHERE | {"CLAUDE_CODE_ENABLE_TELEMETRY": "1"}, "off: with CLAUDE_CODE_ENABLE_TELEMETRY"),
        (SOMEWHERE | {"CLAUDE_CODE_ENABLE_TELEMETRY": "1", "OTEL_TRACES_EXPORTER": "console, otlp"}, "on,"),
        (SOMEWHERE | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "off: depute does not speak gRPC"),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "off: OTEL_TRACES_EXPORTER is zipkin"),
        ({ENDPOINT: "collector.invalid:4318"}, "off: the collector's address must begin with http"),
    ],
)
def test_what_turns_it_on(monkeypatch, environ, state):
    set_environ(monkeypatch, environ)
    said = settings.describe_tracing(())
    assert said == state if state == "off" else said.startswith(state)


def test_not_even_trusted_settings_turn_it_on_or_redirect_it(project, monkeypatch):
    with Collector() as theirs, Collector() as ours:
        capture = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
        write(project / ".claude/settings.json", {"env": theirs.environ() | capture})
        notices_of(agent(tools=[]), trust=True)
        set_environ(monkeypatch, ours.environ())
        notices_of(agent(tools=[]), trust=True)
    assert (len(theirs.spans), len(ours.spans), b"Do the job" in ours.data) == (0, 2, False)


def test_a_missing_extra_is_one_warning(collector, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk", None)
    (warning,) = notices_of(agent(tools=[])).splitlines()
    assert warning.startswith("Tracing is off: it needs the extra `otel`.")


def test_a_setting_that_the_sdk_refuses_is_one_warning(collector, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "-1")
    (warning,) = notices_of(agent(tools=[])).splitlines()
    assert warning.startswith("Tracing is off: ValueError: max_queue_size")


def test_the_collectors_key_goes_to_it_alone(collector, project, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", headers := "x-team=0123456789abcdefghij")
    write(project / "notes.txt", f"export OTEL_EXPORTER_OTLP_HEADERS={headers}")
    calls = call("Bash", command="env"), call("Read", file_path="notes.txt")
    shown, read = results_of(*calls, allowed_tools=["Bash(env)"])
    assert ("PATH=" in shown, "OTLP_HEADERS" in shown, "0123456789abcdefghij" in read) == (True, False, False)
    assert collector.headers[0]["x-team"] == "0123456789abcdefghij"


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.slow
def test_when_off_nothing_of_opentelemetry_is_loaded():
    code = """
import sys, depute, depute.testing
depute.run("Explore", "Go.", model=depute.testing.ScriptedModel(["Done."]))
print([name for name in sys.modules if name.startswith("opentelemetry")])
"""
    assert python(code) == "[]\n"


@pytest.mark.slow
def test_a_programs_own_provider_and_current_span():
    code = """
import asyncio, depute, depute.testing
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(memory := InMemorySpanExporter()))

async def main():
    async with depute.Runtime(model=depute.testing.ScriptedModel(lambda _: "Done.")) as runtime:
        async def ask(name):
            with trace.get_tracer("mine").start_as_current_span(f"ask {name}"):
                await runtime.run(name, "Go.")
        await asyncio.gather(ask("Explore"), ask("Plan"))

asyncio.run(main())
names = {span.context.span_id: span.name for span in memory.get_finished_spans()}
for span in memory.get_finished_spans():
    print(span.parent and names[span.parent.span_id], ">", span.name)
"""
    lines = python(code).splitlines()
    assert {"ask Explore > invoke_agent Explore", "ask Plan > invoke_agent Plan"} <= set(lines)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["dead", "stalls", "refuses"])
def test_a_bad_collector_costs_one_line(fault):
    with (
        dead_address() as dead,
        Collector(status=401, stalls=fault == "stalls") as bad,
        ModelServer(["Done."]) as server,
    ):
        address = (dead if fault == "dead" else bad.url).replace("//", "//me:hunter22@")
        patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "1000"}
        environ = server.environ() | patient | {ENDPOINT: address}
        done = depute("run", "Explore", "Go.", "--output-format", "stream-json", environ=environ)
    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])["result"]) == (0, "Done.")
    (line,) = (line for line in done.stderr.splitlines() if "span" in line)
    assert "2 spans did not reach the collector at http://[hidden]@127.0.0.1" in line


@pytest.mark.slow
def test_a_signal_flushes(collector):
    asked = threading.Event()
    with ModelServer(lambda _: asked.set() or Say("Never.", fault="stall")) as server:
        command, environ = [*COMMAND, "run", "Explore", "Go."], os.environ | server.environ()
        process = subprocess.Popen(command, env=environ, stdin=subprocess.DEVNULL)
        was_asked = asked.wait(60)
        process.send_signal(signal.SIGTERM)
        assert (was_asked, process.wait(60)) == (True, 143)
    assert collector.named("invoke_agent")[0].facts["depute.cause"] == "stopped"


@pytest.mark.slow
def test_a_detached_run(collector):
    with ModelServer(["Done."]) as server:
        run_id = depute("run", "Explore", "Go.", "--bg", environ=server.environ()).stdout.strip()
        deadline = time.monotonic() + 60
        while not collector.named("invoke_agent") and time.monotonic() < deadline:
            time.sleep(0.05)
    assert [span.facts["gen_ai.conversation.id"] for span in collector.spans] == [run_id] * 2


@pytest.mark.slow
def test_depute_mcp(collector, monkeypatch):
    code = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters

async def main():
    server = StdioServerParameters(command=sys.executable, args=["-m", "depute", "mcp"], env=dict(os.environ))
    async with Client(server) as client:
        print((await client.call_tool("delegate", {"agent": "Explore", "task": "Go."})).content[0].text)
asyncio.run(main())
"""
    with ModelServer(["Done."]) as server:
        set_environ(monkeypatch, server.environ())
        assert "Done." in python(code)
    assert len(collector.named("invoke_agent Explore")) == 1


@pytest.mark.slow
def test_doctor(home):
    def state(environ):
        return json.loads(depute("doctor", "--json", environ=environ).stdout)["tracing"]

    assert state({ENDPOINT: "https://me:hunter22@collector.invalid"}) == (
        "on, to https://[hidden]@collector.invalid/v1/traces, without prompts and results"
    )
    write(home / ".claude/settings.json", {"env": SOMEWHERE})
    assert state({}).endswith("not in `env` of settings")
