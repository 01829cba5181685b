import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from blockbuster import blockbuster_ctx

from depute.core.errors import ContextOverflowError, ModelError, UsageError
from depute.core.messages import Message, Text, ToolCall, ToolResult, ToolSpec
from depute.core.model import FREE
from depute.providers import local
from depute.providers.local.engine import Completion
from tests.providers.local.tiny import Watcher, load, request

PING = ToolSpec("ping", "Ping.", {"type": "object", "properties": {}})
PING_CALL = '<tool_call>\n{"name": "ping", "arguments": {}}\n</tool_call>'


def engine_pid(model):
    return model._engine._server.child._process.pid


async def test_a_reply_streams_and_counts_its_tokens_without_blocking_or_printing(gguf_file, tmp_path, capfd):
    watcher = Watcher()
    with blockbuster_ctx("depute"):
        model = await load(gguf_file, tmp_path, window=2048)
        first = await model.complete(request(), watcher)
        second = await model.complete(request(), Watcher())
        await model.aclose()

    assert (model.info.name, model.info.window, model.info.price) == (f"local:{gguf_file}", 2048, FREE)
    assert first.blocks == second.blocks == (Text(watcher.written),)
    assert (first.stop, first.usage.output_tokens, first.usage.cache_read_input_tokens) == ("cut_off", 8, 0)
    assert (second.usage.input_tokens, second.usage.prompt_tokens) == (1, first.usage.prompt_tokens)
    assert capfd.readouterr() == ("", "")


async def test_a_system_prompt_is_read_once_across_runs_and_folders(gguf_file, tmp_path):
    async def run(folder):
        model = await load(gguf_file, tmp_path)
        try:
            system = f"{'Rule. ' * 100}\n\n# Environment\nIn {folder}."
            return await model.complete(request(system=system, tools=(PING,)), Watcher())
        finally:
            await model.aclose()

    await run("one")
    warm = await run("two")
    (state,) = (tmp_path / "prompts").iterdir()
    state.write_bytes(state.read_bytes()[:1000])
    damaged = await run("two")

    assert warm.usage.input_tokens < 100 < 600 < warm.usage.cache_read_input_tokens
    assert damaged.usage.cache_read_input_tokens == 0
    assert damaged.blocks == warm.blocks


async def test_the_window_is_a_limit(model):
    assert model.info.window == 4096  # all that it was trained for
    with pytest.raises(ContextOverflowError, match="holds 4,096"):
        await model.complete(request("x" * 4096), Watcher())
    endless = request("x" * 4000, max_output=500, output_schema={"const": "y" * 200})
    assert (await model.complete(endless, Watcher())).stop == "window_full"


async def test_agents_at_once_get_their_own_replies_and_one_can_be_cancelled(model):
    class Cancelling(Watcher):
        def text(self, delta):
            doomed.cancel()

    def ask(text, watcher):
        return model.complete(
            request(system=text[:9], max_output=999, output_schema={"const": text}), watcher
        )

    doomed = asyncio.create_task(ask("long " * 150, Cancelling()))
    replies = await asyncio.gather(*(ask(f"agent {number}", Watcher()) for number in range(4)))
    with pytest.raises(asyncio.CancelledError):
        await doomed
    assert [reply.text for reply in replies] == [f'"agent {number}"' for number in range(4)]


async def test_a_reply_that_is_stopped_early_is_still_counted(model):
    grammar = 'root ::= "a"{500}'
    completion = await model._engine.complete([1], grammar=grammar, limit=600, on_text=lambda _: False)
    assert completion == Completion(is_cut_off=False, tokens_reused=0, tokens_written=1)


def script(model, monkeypatch, *replies):
    """Has the engine write `replies`, and returns the grammars that it is given."""
    grammars, queue = [], list(replies)

    async def complete(prompt, *, grammar, limit, on_text):
        grammars.append(grammar)
        on_text(queue.pop(0))
        return Completion(is_cut_off=False, tokens_reused=0, tokens_written=5)

    monkeypatch.setattr(model._engine, "complete", complete)
    return grammars


async def test_text_alone_means_that_nothing_becomes_a_call(model, monkeypatch):
    grammars = script(model, monkeypatch, PING_CALL)
    reply = await model.complete(request(tools=(PING,), may_call_tools=False), Watcher())
    assert reply.blocks == (Text(PING_CALL),)
    assert "ping" not in grammars[0]


async def test_a_repeated_call_is_asked_again_without_its_tool(model, monkeypatch):
    grammars = script(model, monkeypatch, PING_CALL, "It answered.")
    history = (
        Message("user", (Text("Ping it."),)),
        Message("assistant", (ToolCall("1", "ping", "{}"),)),
        Message("user", (ToolResult("1", "pong"),)),
    )
    reply = await model.complete(request(tools=(PING,), messages=history), Watcher())
    assert (reply.blocks, reply.usage.output_tokens) == ((Text("It answered."),), 10)
    assert ["ping" in grammar for grammar in grammars] == [True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_the_port_is_local_and_needs_a_key_that_nothing_shows(gguf_file, tmp_path):
    model = await load(gguf_file, tmp_path, {"ANTHROPIC_API_KEY": "not-for-the-engine"})
    try:
        session = model._engine._server.session
        key = session.headers["Authorization"].split()[1]
        shown = "".join(
            Path(f"/proc/{engine_pid(model)}/{file}").read_text() for file in ("cmdline", "environ")
        )
        assert key not in shown
        assert "not-for-the-engine" not in shown
        assert session._base_url.host == "127.0.0.1"
        async with aiohttp.request(
            "POST", session._base_url / "completion", json={"prompt": "x"}
        ) as response:
            assert response.status == 401
    finally:
        await model.aclose()


async def test_a_crash_fails_the_request_under_way_and_not_the_next(model):
    before = await model.complete(request(), Watcher())
    saboteur = Watcher()
    saboteur.began = lambda: os.kill(engine_pid(model), signal.SIGSEGV)
    with pytest.raises(ModelError, match=r"crashed \(Segmentation fault"):
        await model.complete(request(), saboteur)
    replies = await asyncio.gather(*(model.complete(request(), Watcher()) for _ in range(2)))
    assert [reply.blocks for reply in replies] == [before.blocks] * 2


async def test_a_damaged_file_is_a_model_error_that_names_it(gguf_file, tmp_path):
    cut = tmp_path / "cut.gguf"
    cut.write_bytes(gguf_file.read_bytes()[:20_000])
    with pytest.raises(ModelError, match=r"(?s)cut\.gguf.*corrupted or incomplete"):
        await load(cut, tmp_path)


def test_the_engine_ends_when_depute_is_killed_and_imports_nothing_from_the_project(gguf_file, tmp_path):
    (tmp_path / "xllamacpp.py").write_text("raise SystemExit('the project was imported')")
    program = f"""
import asyncio, os, pathlib
from depute.core.settings import ModelSettings
from depute.providers.local import open_local
async def main():
    model = await open_local({str(gguf_file)!r}, cache=pathlib.Path(), settings=ModelSettings(), environ={{}},
                             progress=lambda _: None)
    print(model._engine._server.child._process.pid, flush=True)
    os.kill(os.getpid(), 9)
asyncio.run(main())
"""
    pid = int(
        subprocess.run([sys.executable, "-P", "-c", program], cwd=tmp_path, stdout=subprocess.PIPE).stdout
    )

    def is_running():
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
        return state.strip()[:1] not in ("", "Z")

    assert not all(is_running() for _ in range(2000))


async def test_a_missing_extra_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setattr(local, "find_spec", lambda name: name != "xllamacpp")
    with pytest.raises(UsageError, match=r'needs xllamacpp.*pip install "\.\[local\]"'):
        await load("any", tmp_path)
