"""What a copy of an agent begins with."""

from depute.core.events import Resumed, Started, ToolStarted, TurnedAway
from depute.runtime.forks import inherit


def started(system):
    return Started("run", "main", "model", "/", system, (), "default", read_only=False, sandbox=None)


def test_a_copy_has_the_prompt_that_its_original_began_afresh_with():
    refused = [ToolStarted("skill_0", "Skill", "deploy"), TurnedAway("Its command failed.")]
    preamble, _ = inherit([started("Old."), *refused, Resumed(started("New."))], to_last_reply=False)
    assert preamble.system == "New."
