"""The live tree, and the screens of one agent."""

from depute.tui.agents.tree import AgentTree

__all__ = ["AgentTree"]
