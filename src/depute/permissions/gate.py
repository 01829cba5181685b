"""The one function that every tool call passes: hooks, then the policy, then the user."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import ToolError
from depute.core.hooks import Guards, Verdict
from depute.core.rules import PlacedRule, Rules
from depute.core.tools import Access, Admission, Applies, Approval, Proposal, Reads, Runs, Writes
from depute.permissions.decision import Decision
from depute.permissions.exact_rules import exact_rule
from depute.permissions.logbook import Logbook
from depute.permissions.policy import Policy

Answer = bool | str | dict[str, Any]
"""True allows a call, and other arguments allow it with those. Text refuses it, and says why."""
Ask = Callable[[Approval], Awaitable[Answer]]


class PolicyGate(Struct, kw_only=True):
    policy: Policy
    guards: Guards
    agent: str
    agent_id: str
    ask: Ask | None
    offers_rules: bool = False
    """Whoever is asked can save an allow rule that later runs will heed."""
    probes: dict[PlacedRule, Policy] = {}

    def may_change(self, access: Access) -> bool:
        return self.policy.may_change(access)

    def must_run_alone(self, proposal: Proposal) -> bool:
        """A hook can turn a command that only looks into one that writes."""
        access = proposal.action.access
        may_be_rewritten = isinstance(access, Runs) and self.guards.watch(proposal.name)
        return self.may_change(access) or proposal.action.alone or may_be_rewritten

    async def admit(self, proposal: Proposal) -> Admission:
        verdict = await self.guards.before(proposal, self.covers)
        admission, decision = await self._weigh(proposal, verdict)
        log = Logbook(self.agent, self.agent_id, admission.proposal)
        log.weighed(verdict, decision)
        if admission.refusal:
            return admission
        if verdict.permission == "ask" and decision.verdict == "allow":
            decision = Decision("ask", verdict.reason)
        if decision.verdict == "allow" or (verdict.permission == "allow" and decision.routine):
            return admission
        answer = await self._question(admission.proposal, decision, hook_asks=verdict.permission == "ask")
        answered, _ = await self._weigh(admission.proposal, answer)
        log.settled(answered)
        return replace(answered, context=admission.context + answered.context)

    async def covers(self, rule: PlacedRule, proposal: Proposal) -> bool:
        """Read as widely as a restriction is, since a guard may depend on it."""
        if rule not in self.probes:
            lax = {
                "mode": "bypassPermissions",
                "read_only": False,
                "only": (),
                "memory_tools": (),
                "owned": None,
            }
            terms = replace(self.policy.terms, rules=Rules(ask=(rule,)), **lax)
            self.probes[rule] = await asyncio.to_thread(Policy, terms)
        return (await _decide(self.probes[rule], proposal)).verdict != "allow"

    async def _weigh(self, proposal: Proposal, verdict: Verdict) -> tuple[Admission, Decision]:
        """Whoever changes a call, deny rules judge what will really run."""
        objection = verdict.objection
        if verdict.arguments is not None and not objection:
            try:
                proposal = Proposal.of(proposal.id, proposal.tool, verdict.arguments)
            except ToolError as error:
                objection = f"its arguments were replaced with wrong ones: {str(error).removesuffix('.')}"
        decision = Decision("deny", objection) if objection else await _decide(self.policy, proposal)
        refusal = decision.reason if decision.verdict == "deny" else None
        return Admission(proposal, refusal, verdict.context), decision

    async def _question(self, proposal: Proposal, decision: Decision, *, hook_asks: bool) -> Verdict:
        may_ask = self.policy.terms.mode != "dontAsk"
        verdict = await self.guards.on_question(proposal, self.covers) if may_ask else Verdict()
        log = Logbook(self.agent, self.agent_id, proposal)
        log.hooks("PermissionRequest", verdict)
        if verdict.objection or verdict.permission == "allow":
            return verdict
        if not (may_ask and self.ask):
            grant = f" ({decision.grant} would allow it)" if decision.grant else ""
            return Verdict(objection=f"{decision.reason}, and nobody is here to approve that{grant}")
        access, offers_rule = proposal.action.access, self.offers_rules and not hook_asks
        approval = Approval(
            agent=self.agent,
            tool=proposal.name,
            arguments=proposal.arguments,
            reason=decision.reason,
            agent_id=self.agent_id,
            call_id=proposal.id,
            access=access,
            path=self.policy.terms.places.from_cwd(access.path) if isinstance(access, Writes) else None,
            rule=await asyncio.to_thread(exact_rule, self.policy, proposal) if offers_rule else None,
        )
        answer = await self.ask(approval)
        log.answered(answer)
        if answer is True or isinstance(answer, dict):
            return Verdict(arguments=answer if isinstance(answer, dict) else None)
        return Verdict(objection=f"the user said no: {answer}" if answer else "the user said no")


async def _decide(policy: Policy, proposal: Proposal) -> Decision:
    call = proposal.name, proposal.arguments, proposal.action.access
    if isinstance(proposal.action.access, Reads | Writes | Applies | Runs):  # These look at the disk.
        return await asyncio.to_thread(policy.decide, *call)
    return policy.decide(*call)
