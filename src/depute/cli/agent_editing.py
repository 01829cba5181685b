"""`depute agents edit`, and the round of editor and lint that `create` ends with too."""

import os
import signal
from pathlib import Path

import click

from depute.authoring.acts import change, say_rivalries, why_a_copy, write_copy
from depute.authoring.creating import OwnScope, checked_description
from depute.authoring.finding import OWN_SCOPES, find_to_edit, needs_a_copy
from depute.authoring.spelling import Fields
from depute.authoring.tool_choice import read_tools
from depute.cli.agent_questions import choose, confirm
from depute.cli.lint_output import show_outcome
from depute.cli.questions import is_interactive
from depute.cli.terminal import say, warn
from depute.core.errors import UsageError
from depute.core.text import well_formed
from depute.definitions.definition import Definition
from depute.lint import lint_paths
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup


def fields_from(description: str | None, tools: tuple[str, ...], model: str | None) -> Fields:
    fields: dict[str, object] = {}
    if description is not None:
        fields["description"] = checked_description(description)
    if tools:
        fields["tools"] = read_tools(",".join(tools))
    if model is not None:
        if not model.strip():
            raise UsageError("--agent-model is empty. `inherit` means the caller's model.")
        fields["model"] = well_formed(model.strip())
    return fields


def edit_agent(name: str, scope: OwnScope | None, fields: Fields, options: Options) -> int:
    setup = load_setup(options)
    definition = find_to_edit(name, scope, setup)
    if not fields:
        check_editor()
    if needs_a_copy(definition):
        return revise(_copy(definition, scope, fields, setup), opens=not fields)
    assert definition.path
    if fields:
        change(definition, fields, say)
    if definition.shadowed_by:
        say_rivalries(definition.path, setup, say)
    return revise(definition.path, opens=not fields)


def _copy(source: Definition, scope: OwnScope | None, fields: Fields, setup: Setup) -> Path:
    if scope is None:
        why = why_a_copy(source)
        if not is_interactive():
            raise UsageError(f"{why}, so only a copy can be edited. Add --scope project or --scope user.")
        scope = choose(f"{why}. Where should your copy go?", OWN_SCOPES, "project")
    return write_copy(source, scope, fields, setup, say)


def check_editor() -> None:
    """The editors that stand in for an unset one all need a terminal."""
    if not (is_interactive() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise UsageError("There is no terminal for an editor. Set $VISUAL or $EDITOR, or use flags alone.")


def revise(path: Path, *, opens: bool) -> int:
    """The exit status. The editor gets the real file, so whatever it saved stays, however it ends."""
    while True:
        has_failed = opens and not _open_in_editor(path)
        show_outcome(outcome := lint_paths([path]))
        is_offered = opens and outcome.fails(strict=True) and is_interactive()
        if not (is_offered and confirm("Reopen it?", default=outcome.fails())):
            return int(has_failed or outcome.fails())


def _open_in_editor(path: Path) -> bool:
    # Some editors use Ctrl-C themselves, and must not be left on the terminal beside the shell.
    usual = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        click.edit(filename=str(path))
    except (click.ClickException, ValueError) as error:
        warn(f"{error}. Whatever was saved is in {path}. $VISUAL or $EDITOR chooses the editor.")
        return False
    finally:
        signal.signal(signal.SIGINT, usual)
    return True
