"""A prompt that begins with `/name`, and so asks for a skill."""

import asyncio
import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from depute.context.rendering import has_commands
from depute.context.shelf import Shelf
from depute.context.skill import Skill
from depute.core.errors import ToolError, UsageError
from depute.core.events import ToolStarted
from depute.core.text import well_formed
from depute.core.tools import Batch, Output, Tool
from depute.loop.calls import Toolbox
from depute.loop.conversation import Conversation
from depute.loop.passage import Ticket

COMMAND = re.compile(r"\s*/([^\s/]+)(?:\s+(.*))?", re.DOTALL)


class SlashCommands(Struct, frozen=True, kw_only=True):
    shelf: Shelf
    tool: Tool
    toolbox: Toolbox
    conversation: Conversation
    notify: Callable[[str], None]
    result_bytes: int

    async def run(self, prompt: str) -> Output | None:
        """None for text that is no command, such as a path."""
        if not (match := COMMAND.fullmatch(prompt)):
            return None
        try:
            skill = await asyncio.to_thread(self.shelf.look_up, match[1])
            if skill and skill.for_users:
                return await self._load(skill, match[2] or "")
        except (ToolError, UsageError) as error:
            return Output(str(error), is_error=True)
        self.notify(f"/{match[1]} is no skill that you can start, so it was sent as text.")
        return None

    async def _load(self, skill: Skill, arguments: str) -> Output:
        call_id, recorder = f"skill_{len(self.conversation.orders)}", self.toolbox.recorder
        if has_commands(skill):
            if self.conversation.has_begun(call_id):
                raise ToolError(f"/{skill.name} was interrupted, and may have run commands. Send it again.")
            recorder.emit(ToolStarted(call_id, "Skill", skill.name))
            await recorder.flush()
        ticket = Ticket(self.result_bytes, True, call_id, Batch(self.result_bytes, 1))
        given = {"skill": skill.name, "args": arguments}
        output = await self.toolbox.passage.call(call_id, ticket, self.tool, given)
        return replace(output, text=self.toolbox.secrets.hide(well_formed(output.text)))
