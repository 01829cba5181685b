"""Downloads, converts and runs the smallest real model."""

import json
import os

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
