"""`depute agents create`."""

import asyncio
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from depute.authoring.acts import write_new
from depute.authoring.copying import copy_of, name_for_copy
from depute.authoring.creating import (
    Destination,
    OwnScope,
    checked_description,
    destination_for,
)
from depute.authoring.finding import OWN_SCOPES
from depute.authoring.spelling import Fields
from depute.authoring.templates import TEMPLATES, Outline, Template, fill
from depute.cli import conclusion
from depute.cli.agent_editing import check_editor, fields_from, revise
from depute.cli.agent_questions import ask, ask_for_tools, choose, confirm
from depute.cli.progress import ProgressView
from depute.cli.questions import choose_first_model, is_interactive
from depute.cli.terminal import say
from depute.core.errors import UsageError
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup


class Wishes(Struct, kw_only=True):
    """The flags that say what to create."""

    name: str | None
    description: str | None
    template: Template | None
    wish: str | None
    source: str | None
    scope: OwnScope | None
    tools: tuple[str, ...]
    agent_model: str | None
    edit: bool | None
    no_case: bool


def create_agent(wishes: Wishes, options: Options) -> int:
    _check(wishes, options)
    fields = fields_from(wishes.description, wishes.tools, wishes.agent_model)
    setup = load_setup(options)
    if wishes.source is not None:
        source = setup.roster.find(wishes.source)
        name = name_for_copy(source) if wishes.name is None else wishes.name
        destination = destination_for(name, wishes.scope or "project", setup)
        data = copy_of(source, fields, destination, setup)
    else:
        destination, data = _compose(wishes, fields, setup)
    write_new(destination, data, setup, say, with_case=not wishes.no_case)
    opens = wishes.edit
    if opens is None:
        opens = is_interactive() and confirm("Open it in your editor?", default=True)
    return revise(destination.path, opens=opens)


def _check(wishes: Wishes, options: Options) -> None:
    if wishes.source is not None and (wishes.wish is not None or wishes.template):
        raise UsageError("--from copies an agent, so it goes with neither --describe nor --template.")
    if wishes.wish is None and "model" in options:
        raise UsageError(
            "--model chooses the model that drafts, with --describe. Did you mean --agent-model?"
        )
    if wishes.edit:
        check_editor()


def _compose(wishes: Wishes, fields: Fields, setup: Setup) -> tuple[Destination, bytes]:
    is_guided = wishes.wish is None and (wishes.name is None or wishes.description is None)
    if is_guided:
        wishes = _completed(wishes, setup)
    place = partial(destination_for, scope=wishes.scope or "project", setup=setup)
    # A name that cannot be used is refused before a model is paid.
    named = None if wishes.name is None else place(wishes.name)
    if wishes.wish is None:
        outline = Outline(name="", description=wishes.description or "")
    else:
        outline = _drafted(wishes.wish, setup)
    destination = named or place(outline.name)
    outline = replace(outline, name=destination.name, **fields)
    if "tools" not in fields and (is_guided or wishes.wish is not None) and is_interactive():
        outline = replace(outline, tools=ask_for_tools(outline.tools, setup))
    return destination, fill(wishes.template or "standard", outline).encode()


def _completed(wishes: Wishes, setup: Setup) -> Wishes:
    if not is_interactive():
        raise UsageError("Give a NAME and --description TEXT; or --describe TEXT; or --from AGENT.")
    scope = wishes.scope or choose("Scope", OWN_SCOPES, "project")
    place = partial(destination_for, scope=scope, setup=setup)
    name = (ask("Name", place) if wishes.name is None else place(wishes.name)).name
    description = wishes.description or ask("When should it be used?", checked_description)
    wishes = replace(wishes, scope=scope, name=name, description=description)
    start = wishes.template or choose("Template, or a model's draft", (*TEMPLATES, "draft"), "standard")
    return replace(wishes, wish=description) if start == "draft" else replace(wishes, template=start)


def _drafted(wish: str, setup: Setup) -> Outline:
    from depute.authoring.drafting import draft

    if is_interactive():
        choose_first_model(None, setup.options)
    with ProgressView(is_moving=is_interactive()) as view:
        outline, report = asyncio.run(draft(wish, {**setup.options, "on_event": view.show}, setup.roster))
        view.tell(*conclusion.of_run([report], [], None))
    return outline
