"""What `--debug` says of each call at the gate."""

import logging

from msgspec import Struct

from depute.core.hooks import Verdict
from depute.core.tools import Admission, Delegates, Proposal, UsesServer
from depute.permissions.decision import Decision

_log = logging.getLogger("depute")


class Logbook(Struct, frozen=True):
    agent: str
    agent_id: str
    proposal: Proposal

    def weighed(self, by_hooks: Verdict, decision: Decision) -> None:
        self.hooks("PreToolUse", by_hooks)
        if by_hooks.permission == "ask" and decision.verdict == "allow":
            self._write("ask, because the hook does, though no rule would")
            return
        self._write(f"{decision.verdict}, because {decision.reason}" if decision.reason else decision.verdict)
        if by_hooks.permission == "allow" and decision.verdict == "ask":
            self._write("allow, by the hook" if decision.routine else "a hook cannot settle this question")

    def hooks(self, event: str, verdict: Verdict) -> None:
        if verdict.arguments is not None:
            self._write(f"a {event} hook changes its arguments")
        if answer := "deny" if verdict.objection else verdict.permission:
            why = verdict.objection or verdict.reason
            self._write(f"a {event} hook answers {answer}{f': {why}' if why else ''}")

    def answered(self, answer: object) -> None:
        yes = "yes, with other arguments" if isinstance(answer, dict) else "yes"
        self._write(f"the user answers {yes if answer is True or isinstance(answer, dict) else 'no'}")

    def settled(self, admission: Admission) -> None:
        self._write(f"deny, because {admission.refusal}" if admission.refusal else "allow, as answered")

    def _write(self, step: str) -> None:
        if _log.isEnabledFor(logging.DEBUG):
            call = f"{self.proposal.name}({self._subject()})"
            _log.debug("rule: [%s %.6s] %s: %s", self.agent, self.agent_id, call, step)

    def _subject(self) -> object:
        """Never a clipped text, which could hold half a key that the log would not recognise."""
        action = self.proposal.action
        match action.access:
            case Delegates():
                return action.subject.partition(": ")[0]
            case UsesServer():
                return self.proposal.arguments
        return action.subject
