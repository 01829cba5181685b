"""The one run behind a server. Its client stands where a parent agent would, under the same rules."""

import asyncio
import os
from typing import Self

from msgspec.structs import replace

from depute.core.errors import ToolError, UsageError
from depute.core.receipt import Report
from depute.core.text import counted, how_many_more
from depute.core.tools import Approval, Output
from depute.definitions.listing import list_within
from depute.delegation.directory import Directory
from depute.permissions.by_name import on_agent
from depute.permissions.decision import Decision
from depute.permissions.gate import Ask
from depute.runtime.member import Member
from depute.runtime.opening import open_run
from depute.runtime.options import Approver, Options
from depute.runtime.order import Order
from depute.runtime.places import find_places
from depute.runtime.task import checked
from depute.runtime.tree import Tree
from depute.server.earlier import recall
from depute.server.telling import present, roll_call
from depute.server.tools import Delegate


class Office:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._setup = setup = tree.services.setup
        self._limits = setup.settings.limits
        self._heirs: dict[str, Member] = {}
        """Those that go on from an agent of another run, by its id."""
        self._directory = Directory(
            tree.services.roster,
            lambda name: self._ruling(name).verdict != "deny",
            self._limits.listing_tokens,
            fork_refusal="There is no conversation to fork. Name an agent.",
        )

    @classmethod
    async def open(cls, options: Options) -> Self:
        """Raises `UsageError`."""
        places = await asyncio.to_thread(find_places, options.get("cwd"))
        if not options.get("cwd") and places.home.is_relative_to(places.cwd):
            raise UsageError(
                f"This server was started in {places.cwd}, which is no project. "
                "In the client's settings, add --project DIR to `depute mcp`."
            )
        office = cls(Tree(await asyncio.to_thread(open_run, options)))
        os.chdir(places.cwd)  # The paths in approvals start from here.
        return office

    def answer_with(self, approve: Approver | None) -> None:
        """Whether anybody can be asked is known only once the client has spoken."""
        self._setup.options["approve"] = approve

    def _ruling(self, name: str) -> Decision:
        """By the rules that name agents. One on the whole Agent tool only keeps agents from nesting."""
        return on_agent(self._setup.rules, (), name)

    async def agents(self, query: str) -> str:
        if query.strip():
            return await self._directory.search(query)
        roster, directory = await self._directory.roster(), self._directory
        listing = await asyncio.to_thread(list_within, roster, directory.offered, "", directory.tokens)
        more = f"\n{how_many_more(listing.left_out)} Find them with `query`." if listing.left_out else ""
        return f"{listing.text}{more}" or "The user's rules allow no agent."

    async def start(self, call: Delegate, ask: Ask) -> Member:
        """`ask` is for a rule that asks before an agent starts. Raises `ToolError` or `UsageError`."""
        task = checked(call.task, "task")
        order = await self._order(call.agent, task, ask)
        order = replace(
            order, read_only=call.read_only, isolated=bool(call.isolation), owns=call.owns or None
        )
        member = self._add(order)
        member.post(member.message(task))
        return member

    async def send(self, agent_id: str, text: str, ask: Ask) -> Member:
        text = checked(text)
        member = self.find(agent_id) if self.has(agent_id) else await self._inherit(agent_id, text, ask)
        member.post(member.message(text))
        return member

    async def _inherit(self, agent_id: str, text: str, ask: Ask) -> Member:
        """A new agent, with the history of one in another run, and this server's rules and budget."""
        earlier = await asyncio.to_thread(recall, agent_id, self._setup.places)
        summary, commission = earlier.summary, earlier.summary.commission
        assert commission
        if commission.has_copy or commission.worktree:
            how = f"depute tasks send {agent_id} MESSAGE"
            raise ToolError(f"Its copy of the project is in another run. The user can go on with `{how}`.")
        order = await self._order(summary.agent, text, ask)
        order = replace(
            order, read_only=bool(summary.field("read_only")), owns=commission.owns, is_sited=True
        )
        if agent_id not in self._heirs:  # Another call may have come first.
            self._heirs[agent_id] = self._add(order)
            self._heirs[agent_id].ancestor = earlier.history
        return self._heirs[agent_id]

    async def _order(self, name: str, task: str, ask: Ask) -> Order:
        definition = await self._directory.find(name)
        assert definition
        assert definition.agent
        if definition.is_manual:
            raise ToolError(f"Only the user may start {definition.name}.")
        await self._check_rules(definition.name, task, ask)
        tokens = definition.agent.max_report_tokens or self._limits.report_tokens
        return Order(
            agent=replace(definition, agent=replace(definition.agent, max_report_tokens=tokens)),
            model=self._setup.options.get("model"),
            effort=self._setup.options.get("effort"),
        )

    def _add(self, order: Order) -> Member:
        if len(self._tree.tops) >= (most := self._limits.max_agents):
            raise ToolError(
                f"This server has started its limit of {counted(most, 'agent')}. The user can restart it."
            )
        return self._tree.add(order)

    async def _check_rules(self, name: str, task: str, ask: Ask) -> None:
        ruling, services = self._ruling(name), self._tree.services
        if ruling.verdict == "ask" and services.can_ask:
            arguments = {"subagent_type": name, "prompt": task}
            approval = Approval(agent="The client", tool="Agent", arguments=arguments, reason=ruling.reason)
            ask = services.ask if self._setup.options.get("permission_prompt_tool") else ask
            if await ask(approval) is True:
                return
        if ruling.verdict != "allow":
            unapproved = ", and the user has not approved it" if ruling.verdict == "ask" else ""
            raise ToolError(f"{name} may not start: {ruling.reason}{unapproved}.")

    def has(self, agent_id: str) -> bool:
        return agent_id in self._tree.tops or agent_id in self._heirs

    def find(self, agent_id: str) -> Member:
        if not self.has(agent_id):
            raise ToolError(f"This server started no agent {agent_id!r}.")
        return self._heirs.get(agent_id) or self._tree.tops[agent_id]

    def started(self) -> str:
        return roll_call(self._tree.tops.values())

    async def admit(self, member: Member, report: Report) -> Output:
        return await present(report, member.summary, self._tree)

    async def recalled(self, agent_id: str) -> Output:
        earlier = await asyncio.to_thread(recall, agent_id, self._setup.places)
        return await present(earlier.report, earlier.summary, self._tree)

    def stop(self) -> None:
        self._tree.stop()

    async def aclose(self) -> str | None:
        """The run's id, if it has work left."""
        await self._tree.aclose(stop=True, steps_are_done=lambda: False)
        receipts = (each.summary.receipt for each in self._tree.tops.values())
        was_cut = any(each and each.cause == "stopped" for each in receipts)
        return self._tree.services.run.id if was_cut else None
