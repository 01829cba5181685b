"""What `--debug` says of each call at the gate."""

import logging

from msgspec import Struct

from depute.core.hooks import Verdict
from depute.core.tools import Admission, Delegates, Proposal
from depute.permissions.decision import Decision

_log = logging.getLogger("depute")


class Logbook(Struct, frozen=True):
    agent: str
    agent_id: str
    proposal: Proposal

    def weighed(self, by_hooks: Verdict, decision: Decision) -> None:
        self.hooks("PreToolUse", by_hooks)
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
        action = self.proposal.action
        # After the agent's name comes a clipped task, which could end in half a key.
        subject = (
            action.subject.partition(": ")[0] if isinstance(action.access, Delegates) else action.subject
        )
        _log.debug("rule: [%s %.6s] %s(%s): %s", self.agent, self.agent_id, self.proposal.name, subject, step)
