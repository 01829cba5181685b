"""Run Markdown subagents on any model, with limits that the runtime enforces."""

__version__ = "0.1.0"
