"""What follows a call: its hooks, and the instructions that are about the file that it touched."""

import asyncio
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.context.handbook import Handbook
from depute.context.instructions import Instructions
from depute.core.errors import UsageError
from depute.core.events import Briefing
from depute.core.links import real_path
from depute.core.text import clip_middle, well_formed
from depute.core.tools import Output, Proposal, Reads, Writes
from depute.hooks.caller import HookCaller
from depute.loop.conversation import Conversation
from depute.permissions.gate import PolicyGate


class Afterword(Struct, frozen=True, kw_only=True):
    gate: PolicyGate
    hooks: HookCaller
    handbook: Handbook
    conversation: Conversation
    known: frozenset[Path]
    """The instructions in the system prompt."""
    most_bytes: int
    """Of one file of instructions."""

    async def review(self, proposal: Proposal, output: Output) -> Output:
        verdict = await self.hooks.after(proposal, output, self.gate.covers)
        # A report's text is quoted and accounted for, so nothing stands in for it.
        if verdict.output is not None and not output.effects.reports:
            output = replace(output, text=verdict.output, whole=None, images=())
        output = output.with_briefings(map(Briefing, filter(None, [verdict.objection, *verdict.context])))
        access = proposal.action.access
        if output.is_error or not (
            isinstance(access, Writes) or (isinstance(access, Reads) and proposal.name == "Read")
        ):
            return output
        file = self.gate.policy.terms.places.users.from_cwd(
            self.gate.policy.terms.places.in_checkout(access.path)
        )
        if not self.handbook.may_have_more_on(file):
            return output
        briefings, notices = await asyncio.to_thread(self._instructions_on, file)
        for notice in notices:
            self.hooks.notify(notice)
        return output.with_briefings(briefings)

    def _instructions_on(self, file: Path) -> tuple[list[Briefing], list[str]]:
        policy, given = self.gate.policy, self.conversation.briefed_on
        try:
            sources = [each for each in self.handbook.about(real_path(file)) if _key(each.path) not in given]
            instructions = Instructions(sources, policy.terms.places.users, policy.forbids_reading)
        except UsageError as error:
            return [], [str(error)]
        briefings = [
            Briefing(
                clip_middle(well_formed(text), self.most_bytes, "\n[Read the file for the rest.]\n"),
                _key(path),
            )
            for path, text in instructions.sections().items()
            if path not in self.known and _key(path) not in given
        ]
        return briefings, instructions.left_out


def _key(path: Path) -> str:
    return well_formed(str(real_path(path)))
