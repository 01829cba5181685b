"""`depute agents delete`."""

from depute.authoring.acts import remove
from depute.authoring.creating import OwnScope
from depute.authoring.finding import find_to_delete
from depute.cli.agent_questions import confirm
from depute.cli.questions import is_interactive
from depute.cli.terminal import say, warn
from depute.core.errors import UsageError
from depute.runtime.options import Options
from depute.runtime.setup import load_setup


def delete_agent(name: str, scope: OwnScope | None, options: Options, *, is_confirmed: bool) -> int:
    setup = load_setup(options)
    definition = find_to_delete(name, scope, setup)
    if not is_confirmed:
        if not is_interactive():
            raise UsageError(f"There is no terminal to confirm on. To delete {definition.path}, add --yes.")
        if not confirm(f"Delete {definition.path}?", default=False):
            warn("Nothing was deleted.")
            return 1
    remove(definition, setup, say)
    return 0
