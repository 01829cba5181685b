"""What the record says that an agent did."""

from depute.core.events import Charged, Effects, Event, Prompted, ToolFinished, ToolStarted
from depute.core.model import Usage
from depute.core.receipt import CommandRecord, Denial
from depute.core.text import estimate_tokens
from depute.reports.citations import Sight


class Tally:
    def __init__(self) -> None:
        self.usage = Usage()
        self.cost_usd: float | None = 0.0
        self.tokens_read = 0
        self.sights: list[Sight] = []
        self.commands: list[CommandRecord] = []
        self.denials: list[Denial] = []
        self.changed: set[str] = set()
        self.discarded: set[str] = set()
        self._refused_tools: set[str] = set()
        self._ran_writing_command = False
        self._running: dict[str, ToolStarted] = {}

    @property
    def every_change_was_refused(self) -> bool:
        """A command that ran may have made a change, but not the edit that was refused."""
        refused = self._refused_tools - {"Bash"} if self._ran_writing_command else self._refused_tools
        return bool(refused) and not self.changed

    @property
    def interrupted_commands(self) -> list[CommandRecord]:
        return [CommandRecord(call.subject, None) for call in self._running.values() if call.tool == "Bash"]

    def apply(self, event: Event) -> None:
        match event:
            case Charged(usage, cost):
                self.usage += usage
                self.cost_usd = None if cost is None or self.cost_usd is None else self.cost_usd + cost
            case Prompted(text, from_caller=True):
                self.sights.append(Sight("", "", text))
            case ToolStarted():
                self._running[event.call_id] = event
            case ToolFinished(result, effects):
                self.tokens_read += estimate_tokens(result.content)
                call = self._running.pop(result.call_id, None)
                # The error of a call that did not run may only echo what the model sent.
                if call and (effects.command or not result.is_error):
                    self.sights.append(Sight(call.tool, call.subject, result.content))
                self._add(effects)

    def _add(self, effects: Effects) -> None:
        self.changed.update(effects.changed)
        self.discarded.update(effects.discarded)
        if effects.command:
            self.commands.append(effects.command)
            self._ran_writing_command |= effects.may_change
        if effects.denial:
            self.denials.append(effects.denial)
            if effects.may_change:
                self._refused_tools.add(effects.denial.tool_name)
