"""TaskApply: a parent takes an isolated child's work into the tree that it works in."""

from depute.core.calling import to_the_end
from depute.core.errors import ChangeError, ConflictError, GitError, ToolError
from depute.core.events import Effects
from depute.core.places import Places
from depute.core.revision import Revision
from depute.core.text import first_few
from depute.core.tools import Action, Allowance, Applies, Output
from depute.delegation.crew import Crew
from depute.runtime.services import Services
from depute.tools.parameters import Parameters

_MOST_LISTED = 20


class TaskApply(Parameters):
    """Merge the changes of an isolated subagent that has ended into your files."""

    task_id: str

    def action(self, crew: Crew, services: Services, places: Places) -> Action:
        child = crew.child(self.task_id)
        receipt = child.summary.receipt
        if child.is_running or not receipt:
            raise ToolError(f"{child.id} has not ended. Wait for its report.")
        if not receipt.apply_command:
            raise ToolError(f"{child.id} has no changes that wait to be applied.")
        in_tree = (
            name for name in receipt.changed_files if places.from_cwd(name).is_relative_to(places.root)
        )
        judged = tuple(in_tree)

        async def run(_: Allowance) -> Output:
            try:
                revision = await to_the_end(_apply, child.id, crew.node.id, judged, services, places)
            except ConflictError as error:
                advice = (
                    "To have it resolve them, send it a message: it will find your files merged with its own."
                )
                raise ToolError(f"{error}\n{advice}") from None
            except (ChangeError, GitError, OSError) as error:
                raise ToolError(str(error)) from None
            names = tuple(places.show(places.root / path) for path in revision.files)
            text = f"Applied: {first_few(names, _MOST_LISTED)}." if names else "You have its changes already."
            text += (
                f" That overwrote uncommitted work in {', '.join(revision.overwritten)}."
                if revision.overwritten
                else ""
            )
            return Output(text, effects=Effects(changed=names))

        return Action(Applies(judged, child.id), f"{child.id}: {', '.join(judged[:_MOST_LISTED])}", run)


def _apply(child: str, parent: str, judged: tuple[str, ...], services: Services, places: Places) -> Revision:
    from depute.workspace.changes import revising
    from depute.workspace.changes.results import Results

    def is_judged(path: str) -> bool:
        """The merge can follow a file to a new name, on which the gate has not decided."""
        return places.show(places.root / path) in names

    keeper, names = services.keeper, set(judged)
    with keeper.held():
        results = Results(keeper.record.about([child])).to_apply(child)
        return revising.apply(keeper, results, places.root, by=parent, may_change=is_judged)
