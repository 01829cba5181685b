"""The subcommands, of which a process loads only those that it looks up."""

from collections import UserDict
from importlib import import_module
from typing import Any

import click

_RUNNING = ("run", "review", "explore", "build", "resume", "mcp", "action", "worker", "schedule")
_MANAGING = ("tasks", "agents", "lint", "eval", "plugin", "doctor", "trust")
_NAMED_OTHERWISE = {"eval": "evaluate", "mcp": "serve"}


class Commands(UserDict[str, Any]):
    """Each is a function in a module of the same name."""

    def __init__(self) -> None:
        super().__init__({name: _NAMED_OTHERWISE.get(name, name) for name in (*_RUNNING, *_MANAGING)})

    def __getitem__(self, name: str) -> click.Command:
        place = self.data[name]
        command: click.Command = getattr(import_module(f"depute.cli.{place}"), place)
        return command
