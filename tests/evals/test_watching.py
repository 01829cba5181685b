"""What an eval learns from a run's events."""

from depute.core import events
from depute.core.messages import ToolCall
from depute.core.model import Reply
from depute.core.rules import MCP_CALL
from depute.definitions.roster import Roster
from depute.evals.watching import Watch


def test_a_call_with_a_raw_line_break_counts_as_the_loop_reads_it():
    call = ToolCall("c", MCP_CALL, '{"name": "mcp__notes__add", "arguments": {"text": "one\ntwo"}}')
    watch = Watch(Roster([]))
    watch.see(events.Replied(Reply((call,))))
    assert watch.called == {"mcp__notes__add"}
