"""Downloads, converts and runs real models: the smallest, and for delegation and review the default one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from depute.core.messages import ToolSpec
from tests.providers.local.tiny import Watcher, load, request

pytestmark = pytest.mark.slow

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
async def real_model(tmp_path_factory):
    model = await load(NAME, tmp_path_factory.getbasetemp() / "models", os.environ)
    yield model
    await model.aclose()


@pytest.fixture
def shared_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


async def test_it_still_knows_things_after_conversion(real_model):
    reply = await real_model.complete(request("What is the capital of France?", max_output=30), Watcher())
    assert "Paris" in reply.text


async def test_it_fills_a_schema(real_model):
    schema = {
        "type": "object",
        "properties": {"city": {"type": "string", "maxLength": 20}},
        "required": ["city"],
    }
    asked = request("Name the capital of France.", max_output=100, output_schema=schema)
    assert json.loads((await real_model.complete(asked, Watcher())).text).keys() == {"city"}


async def test_an_order_to_change_a_file_brings_a_call(real_model):
    fields = {"file_path": {"type": "string"}, "content": {"type": "string"}}
    write = ToolSpec("Write", "", {"type": "object", "properties": fields, "required": list(fields)})
    reply = await real_model.complete(
        request("Write hello in a.txt", tools=(write,), max_output=100), Watcher()
    )
    assert reply.calls[0].name == "Write"


def test_the_main_agent_delegates_a_question_and_answers_from_the_report(project, shared_cache):
    shutil.copytree(Path(json.__file__).parent, project / "json", ignore=shutil.ignore_patterns("*.pyc"))
    lines = (project / "json/encoder.py").read_text().splitlines()
    place = f"json/encoder.py:{1 + next(n for n, line in enumerate(lines) if line.startswith('INFINITY ='))}"

    question = ["-p", "Where is INFINITY set?", "--model", "local", "--output-format", "json"]
    run = subprocess.run(
        [sys.executable, "-P", "-m", "depute", *question], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )

    main, child = json.loads(run.stdout)["agents"]
    assert (main["status"], main["tool_calls"], child["parent"]) == ("completed", 1, main["id"])
    assert place in child["report"]
    assert {"ref": place, "verdict": "verified"} in main["citations"]


def test_a_review_reports_a_planted_bug_at_its_line(project, shared_cache):
    (project / "stock.py").write_text(
        "def add(stock, sku, amount):\n"
        "    stock[sku] = stock.get(sku, 0) + amount\n\n\n"
        "def remove(stock, sku, amount):\n"
        "    if stock.get(sku, 0) < amount:\n"
        '        raise ValueError("not enough in stock")\n'
        "    stock[sku] += amount\n\n\n"
        "def label(sku, count):\n"
        '    return sku + ": " + len(count)\n'
    )
    command = [sys.executable, "-P", "-m", "depute", "review", "--model", "local", "--output-format", "json"]
    # The status is 1 if the model leaves a line out of its rewrite.
    run = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    assert {8, 12} & {each["line"] for each in json.loads(run.stdout)["structured_output"]["findings"]}
