"""The live tree, and the screens of one agent."""
