"""Each change to an agent's file, with what the user is told of it. All of them block."""

import shlex
from collections.abc import Callable
from pathlib import Path

from depute.authoring.copying import copy_of, name_for_copy
from depute.authoring.creating import Destination, OwnScope, add_first_case, create, destination_for
from depute.authoring.deleting import Deletion, delete
from depute.authoring.finding import rivalries
from depute.authoring.rewriting import set_fields
from depute.authoring.spelling import Fields
from depute.authoring.tool_choice import in_words, tools_of
from depute.definitions.definition import Definition
from depute.runtime.setup import Setup

Say = Callable[[str], None]


def write_new(destination: Destination, data: bytes, setup: Setup, say: Say, *, with_case: bool) -> None:
    definition = create(destination, data)
    say(f"Created {destination.path}, with the tools: {in_words(tools_of(definition))}.")
    say_rivalries(destination.path, setup, say)
    if with_case:
        is_new = add_first_case(destination, definition)
        what = f"Created {destination.cases}" if is_new else f"Left {destination.cases} as it was"
        say(f"{what}. To run it: depute eval {shlex.quote(destination.name)}")


def why_a_copy(source: Definition) -> str:
    return f"{source.name} is {'bundled' if source.scope == 'built-in' else 'from a plugin'}"


def write_copy(source: Definition, scope: OwnScope, fields: Fields, setup: Setup, say: Say) -> Path:
    destination = destination_for(name_for_copy(source), scope, setup)
    create(destination, copy_of(source, fields, destination, setup))
    say(f"Copied {source.name} to {destination.path}.")
    say_rivalries(destination.path, setup, say)
    return destination.path


def change(definition: Definition, fields: Fields, say: Say) -> None:
    is_changed = set_fields(definition, fields)
    say(f"Changed {definition.path}." if is_changed else f"{definition.path} says that already.")


def say_rivalries(path: Path, setup: Setup, say: Say) -> None:
    for sentence in rivalries(path, setup):
        say(sentence)


def remove(definition: Definition, setup: Setup, say: Say) -> None:
    deletion = delete(definition, setup)
    if deletion.kept_at:
        say(f"Deleted {definition.path}. A copy is kept at {deletion.kept_at}.")
    else:
        say(f"Deleted the link {definition.path}. What it led to, {deletion.link_target}, is untouched.")
    say(_meaning(definition.name, deletion))
    fate = (
        "now tests that agent"
        if deletion.successor
        else "`depute eval` refuses it until an agent has that name"
    )
    for path in deletion.cases:
        say(f"{path} stays, and {fate}.")


def _meaning(name: str, deletion: Deletion) -> str:
    if not (successor := deletion.successor):
        return f"No agent is called {name} now."
    return f"{name} now means {successor.source}{'' if successor.agent else ', which is rejected'}."
