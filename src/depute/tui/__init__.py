"""The interactive interface."""
