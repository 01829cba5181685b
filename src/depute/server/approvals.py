"""Asking the client's user, by elicitation.

Until protocol 2026-07-28 a server sends the question itself. From then on it can only answer a call with
it, and the client makes that call again with the user's answer.
"""

import asyncio
import secrets
from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.server.session import ServerSession
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from msgspec import Struct

from depute.core.text import printable
from depute.core.tools import Approval
from depute.permissions.approvals import Grants, details_of, scope_of

# Questions wait in one queue, so one that was lost must not hold up the rest for ever.
PATIENCE_SECONDS = 600

_OF_THE_CALL = "call"


class _Question(Struct):
    key: str
    form: types.ElicitRequestFormParams
    answer: "asyncio.Future[types.ElicitResult]"
    carrier: str | None = None
    """The agent whose call took it."""


class UnansweredError(Exception):
    """The call must take this question to the user, and be made again."""

    def __init__(self, requests: types.InputRequests) -> None:
        self.requests = requests


def can_elicit(session: ServerSession) -> bool:
    """A client that names no mode means forms."""
    modes = session.client_capabilities.elicitation if session.client_capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


class Approvals:
    def __init__(self, on_question: Callable[[], None]) -> None:
        self.session: ServerSession | None = None
        """That of the latest call."""
        self.waiting = 0
        """How many questions have no answer yet."""
        self._on_question = on_question
        self._question: _Question | None = None
        self._grants = Grants()

    async def ask(self, approval: Approval, responses: types.InputResponses | None = None) -> bool | str:
        """`responses` is for a question about the call itself, and may raise `UnansweredError`."""
        scope = await asyncio.to_thread(scope_of, approval)
        if self._grants.cover(scope):
            return True
        form = await asyncio.to_thread(_form, approval, scope.words)
        self.waiting += 1
        try:
            answer = await asyncio.wait_for(self._put(form, responses), PATIENCE_SECONDS)
        except TimeoutError:
            return f"no answer came in {PATIENCE_SECONDS} s"
        except (MCPError, ValueError):
            return "the client could not put the question"
        finally:
            self.waiting -= 1
        given = answer.content or {}
        if answer.action != "accept" or given.get("allow") is not True:
            return str(given.get("reason") or "") or False
        if given.get("always") is True:
            self._grants.add(scope)
        return True

    async def _put(
        self, form: types.ElicitRequestFormParams, responses: types.InputResponses | None
    ) -> types.ElicitResult:
        assert self.session
        if self.session.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await self.session.elicit_form(form.message, form.requested_schema)
        if responses is not None:
            if isinstance(answer := responses.get(_OF_THE_CALL), types.ElicitResult):
                return answer
            raise UnansweredError({_OF_THE_CALL: types.ElicitRequest(params=form)})
        self._question = _Question(secrets.token_hex(8), form, asyncio.get_running_loop().create_future())
        self._on_question()
        try:
            return await self._question.answer
        finally:
            self._question = None

    @property
    def has_question(self) -> bool:
        """Whether one waits for a call to carry it to the user."""
        return bool(self._question and not self._question.carrier)

    def hand_out(self, agent_id: str) -> types.InputRequests:
        """To the call that waits for this agent."""
        assert self._question
        self._question.carrier = agent_id
        return {self._question.key: types.ElicitRequest(params=self._question.form)}

    def hear(self, agent_id: str, responses: types.InputResponses) -> None:
        """A call that comes back without the answer has dropped the question, so that is put again."""
        question = self._question
        if question and question.carrier == agent_id and not question.answer.done():
            if isinstance(answer := responses.get(question.key), types.ElicitResult):
                question.answer.set_result(answer)
            else:
                question.carrier = None


def _form(approval: Approval, scope: str) -> types.ElicitRequestFormParams:
    """Blocks. `allow` is required, so a client that accepts forms unseen grants nothing."""
    subject, lines = details_of(approval)
    heading = f"{approval.agent} needs approval, because {approval.reason}:"
    message = "\n".join([heading, "", *(f"    {line}" for line in (f"{approval.tool} {subject}", *lines))])
    fields: dict[str, Any] = {
        "allow": {"type": "boolean", "title": "Allow it", "default": False},
        "always": {"type": "boolean", "title": f"Do not ask again for {scope}", "default": False},
        "reason": {"type": "string", "title": "If not, tell the agent why"},
    }
    schema = {"type": "object", "properties": fields, "required": ["allow"]}
    return types.ElicitRequestFormParams(message=printable(message), requested_schema=schema)
