"""What comes before a conversation, and its first lines."""

from depute.tui.start.greeting import greet
from depute.tui.start.picker import pick_run
from depute.tui.start.preparing import prepare
from depute.tui.start.trust import settle_trust

__all__ = ["greet", "pick_run", "prepare", "settle_trust"]
