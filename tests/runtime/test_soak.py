import gc
import sys

import pytest

import depute
from depute.loop.conversation import Conversation
from depute.testing import ScriptedModel, call
from tests.support.agents import agent
from tests.support.soak import FAULTS, soak


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_many_trees_on_a_failing_server_end_with_true_statuses_and_leave_nothing(project):
    outcome = soak(leads=40)
    assert outcome.faults.keys() == FAULTS.keys()
    assert outcome.statuses.keys() == {"completed", "failed"}
    assert outcome.statuses.total() == 400
    assert outcome.untrue == []
    assert outcome.left_behind == []


async def test_a_conversation_is_freed_when_its_agent_ends_without_the_garbage_collector(project):
    def conversations():
        return sum(type(each) is Conversation for each in gc.get_objects())

    model = ScriptedModel([call("Read", file_path="app.py"), "Done."])
    gc.collect()
    gc.disable()
    try:
        before = conversations()
        async with depute.Runtime(model=model) as runtime:
            assert (await runtime.run(agent(tools=["Read", "Bash"]), "Go.")).status == "completed"
            assert conversations() == before
    finally:
        gc.enable()
