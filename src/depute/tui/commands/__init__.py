"""What the user can type after a slash."""

from depute.tui.commands.command_line import CommandLine
from depute.tui.commands.conversations import Restart
from depute.tui.commands.desk import Desk
from depute.tui.commands.dispatch import Commands

__all__ = ["CommandLine", "Commands", "Desk", "Restart"]
