import dataclasses
from typing import Literal

import msgspec
import pydantic
import pytest

from depute import UsageError
from depute.testing import call
from tests.support.agents import agent, run_script

pytestmark = pytest.mark.usefixtures("project")

SCHEMA = {"type": "object", "properties": {"limit": {"type": "integer"}}, "required": ["limit"]}


@pytest.mark.parametrize(
    "text",
    [
        '{"limit": 42}',
        'Here {it} is:\n```json\n{"limit": 42}\n```\nBye.',
        'It is {"limit": 42}.',
        'See [1]:\n{"limit": 42}',
    ],
)
def test_json_is_found_however_it_is_wrapped(text):
    report, model = run_script([text], agent(output_schema=SCHEMA))
    assert (report.status, report.output) == ("completed", {"limit": 42})
    assert '"required":["limit"]' in model.requests[0].system


def test_a_report_that_does_not_fit_is_sent_back_with_the_reason():
    report, model = run_script(["Forty-two.", '{"limit": "42"}', '{"limit": 42}'], output=SCHEMA)
    assert report.output == {"limit": 42}
    assert "not JSON" in model.requests[1].messages[-1].text
    assert "$.limit: '42' is not of type 'integer'" in model.requests[2].messages[-1].text


def test_repairs_are_bounded():
    report, model = run_script(lambda _: '{"limit": NaN}', output=SCHEMA)
    assert (report.status, report.cause, report.output, len(model.requests)) == ("failed", "schema", None, 4)


@dataclasses.dataclass
class PlainVerdict:
    level: Literal["low", "high"]


class StructVerdict(msgspec.Struct):
    level: Literal["low", "high"]


class ModelVerdict(pydantic.BaseModel):
    level: Literal["low", "high"]


@pytest.mark.parametrize("kind", [PlainVerdict, StructVerdict, ModelVerdict])
def test_a_report_can_be_a_python_type(kind):
    assert run_script(['{"level": "mid"}', '{"level": "high"}'], output=kind)[0].output == kind(level="high")


def test_a_report_can_be_a_list():
    assert run_script(['[{"level": "low"}]'], output=list[PlainVerdict])[0].output == [PlainVerdict("low")]


def test_a_schema_that_points_elsewhere_is_refused():
    with pytest.raises(UsageError, match="not inside it"):
        run_script([], output={"$ref": "other.json"})


def test_citations_are_compared_with_what_the_agent_saw():
    script = [
        call("Read", file_path="app.py", limit=2),
        call("Read", file_path="gone.py:7"),
        "app.py:1, app.py:5, gone.py:7",
    ]
    verdicts = {each.ref: each.verdict for each in run_script(script)[0].citations}
    assert verdicts == {"app.py:1": "verified", "app.py:5": "unverified", "gone.py:7": "unverified"}


def test_a_complaint_that_echoes_a_citation_does_not_verify_it():
    report, _ = run_script(['{"limit": "ghost.py:7"}', '{"limit": 1, "at": "ghost.py:7"}'], output=SCHEMA)
    assert [each.verdict for each in report.citations] == ["unverified"]
