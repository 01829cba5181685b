"""Where hooks and skills have a say in an agent's loop: at each message, at its end, and at a compaction."""

from collections.abc import Callable
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from depute.core.events import Briefing, Effects, Prompted, Received
from depute.core.messages import INTERRUPTED
from depute.core.receipt import Cause
from depute.core.text import BYTES_PER_TOKEN, byte_size, clip_middle, counted, well_formed
from depute.hooks.caller import HookCaller
from depute.journal.summary import Summary
from depute.journal.texts import keep
from depute.loop.asides import Asides
from depute.loop.conversation import Conversation
from depute.loop.outcome import Draft, Ending
from depute.runtime.blueprint import Blueprint
from depute.runtime.services import Services
from depute.runtime.slash import SlashCommands

MAX_OBJECTIONS = 8


def task_room(free_bytes: int) -> int:
    """The most of a window that a task may take, and still leave room to work."""
    return max(free_bytes // 3, 2000)


class Usher(Struct, kw_only=True):
    blueprint: Blueprint
    services: Services
    summary: Summary
    conversation: Conversation
    hooks: HookCaller
    asides: Asides
    commands: SlashCommands
    hide_keys: Callable[[str], str]
    window: int
    has_started: bool = False
    standing_context: tuple[str, ...] = ()
    """From SubagentStart hooks."""

    @property
    def _serves_the_user(self) -> bool:
        return self.blueprint.order.role in ("top", "main")

    @property
    def _was_interrupted(self) -> bool:
        was_stopped = any(last.cause == "stopped" for last in self.summary.reports[-1:])
        return was_stopped and not self.has_started and self.blueprint.converses

    async def admit(self, message: Received) -> list[Prompted] | Ending:
        context = [] if self.has_started else await self._greetings()
        text, effects = message.text, Effects(mentioned=message.mentioned)
        if self._serves_the_user:
            verdict = await self.hooks.fire("UserPromptSubmit", prompt=text)
            if verdict.objection:
                return self._turn_away("hook", f"The prompt was not sent: {verdict.objection}")
            context += verdict.context
        # Any other agent's task may be data, such as the text of a ticket.
        if self.blueprint.order.role == "main" and (output := await self.commands.run(text)):
            if output.is_error:
                return self._turn_away("denied", output.text)
            text, effects = f"{text}\n\n{output.text}", output.effects
        context += [INTERRUPTED] * self._was_interrupted
        self.has_started = True
        if self._serves_the_user:
            self.services.greeted.add(self.summary.id)
        briefings = (*effects.briefings, *map(Briefing, map(self.hide_keys, context)), *self._revisions())
        return [Prompted(await self._fit(text), True, "message", replace(effects, briefings=briefings))]

    async def let_go(self, draft: Draft) -> Prompted | Ending | None:
        name, is_main = self.blueprint.agent.name, self.blueprint.order.role == "main"
        fields = {"last_assistant_message": draft.text, "stop_hook_active": bool(draft.faults["hook"])}
        fields |= {} if is_main else {"agent_transcript_path": str(self.hooks.transcript.path)}
        unpaid = self.asides.unpaid
        verdict = await self.hooks.fire("Stop" if is_main else "SubagentStop", name, **fields)
        if self.asides.unpaid > unpaid:
            return Ending("hook", "The budget could not cover the hook that was to judge the report.")
        said = self.hide_keys("\n".join(filter(None, [verdict.objection, *verdict.context])))
        if not said:
            return None
        if draft.faults["hook"] >= MAX_OBJECTIONS:
            return Ending("hook", f"After {MAX_OBJECTIONS} more tries, {said}")
        return Prompted(
            f"You cannot end yet: {said}\nSee to that, then send your whole report again.", about="hook"
        )

    async def may_compact(self, focus: str | None = None) -> bool:
        trigger = "auto" if focus is None else "manual"
        verdict = await self.hooks.fire(
            "PreCompact", trigger, trigger=trigger, custom_instructions=focus or ""
        )
        if verdict.objection:
            self.hooks.notify(f"The conversation was not compacted: {verdict.objection}")
        return not verdict.objection

    async def reminders(self) -> list[Prompted]:
        texts = [*self.standing_context, *(each.text for each in self._revisions())]
        if self._serves_the_user:
            texts += (await self.hooks.fire("SessionStart", "compact", source="compact")).context
        if loaded := ", ".join(dict.fromkeys(self.summary.skills)):
            texts.append(f"You had loaded these skills: {loaded}. Load one again if you need its text.")
        return [Prompted(self.hide_keys(text)) for text in texts]

    def _revisions(self) -> list[Briefing]:
        """A conversation keeps its system prompt, so what has changed in the files since must be said."""
        system = self.conversation.preamble.system
        changed = [each for each in map(well_formed, self.blueprint.knowledge.sections) if each not in system]
        heading = "This is new, and replaces any earlier form:"
        return [Briefing(f"{heading}\n{each}", blake2b(each.encode()).hexdigest()[:16]) for each in changed]

    async def _greetings(self) -> list[str]:
        """An agent that a user runs by name is a subagent whose parent is the user."""
        context: list[str] = []
        if self._serves_the_user and self.summary.id not in self.services.greeted:
            source = "resume" if self.services.setup.options.get("resume") else "startup"
            context += (await self.hooks.fire("SessionStart", source, source=source)).context
        if self.blueprint.order.role != "main":
            verdict = await self.hooks.fire("SubagentStart", self.blueprint.agent.name)
            self.standing_context = verdict.context
        return [*context, *self.standing_context]

    def _turn_away(self, cause: Cause, why: str) -> Ending:
        if self.conversation.has_replies:
            self.hooks.notify(why)
        return Ending(cause, why)

    async def _fit(self, task: str) -> str:
        """A task that would crowd the window goes to a file, if the agent or a child can read one."""
        free_bytes = self.window * BYTES_PER_TOKEN - self.conversation.preamble_bytes
        can_read = {"Read", "Grep", "Bash", "Agent"}.intersection(self.blueprint.access.built_in)
        if not can_read or byte_size(task) <= task_room(free_bytes):
            return task
        path = await keep(self.blueprint.policy.terms.handover, task)
        excerpt = clip_middle(task, min(max(free_bytes // 6, 1000), 12_000))
        lines = task.count("\n") + 1
        return (
            f"{excerpt}\n\nThe middle of this is left out. The whole, {counted(lines, 'line')}, is in {path}."
        )
