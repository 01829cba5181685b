"""`--output-format json` and `stream-json`, in the shapes that Claude Code prints."""

import uuid
from pathlib import Path
from typing import Any

from depute.cli.terminal import say_json
from depute.core import events
from depute.core.errors import ToolError
from depute.core.messages import Text, ToolCall
from depute.core.model import Reply
from depute.core.receipt import Cause, Report
from depute.loop.calls import parse_arguments

_SUBTYPES: dict[Cause | None, str] = {
    None: "success",
    "max_turns": "error_max_turns",
    "max_budget": "error_max_budget_usd",
    "schema": "error_max_structured_output_retries",
}


def result(report: Report) -> dict[str, Any]:
    usage = report.usage
    return {
        "type": "result",
        "subtype": _SUBTYPES.get(report.cause, "error_during_execution"),
        "is_error": report.status != "completed",
        "result": report.text,
        **({} if report.output is None else {"structured_output": report.output}),
        **({"errors": [report.error]} if report.error else {}),
        "num_turns": report.turns,
        "duration_ms": report.duration_ms,
        "total_cost_usd": report.cost_usd,
        "usage": usage,
        "modelUsage": {
            report.model: {
                "inputTokens": usage.input_tokens,
                "outputTokens": usage.output_tokens,
                "cacheReadInputTokens": usage.cache_read_input_tokens,
                "cacheCreationInputTokens": usage.cache_creation_input_tokens,
                "costUSD": report.cost_usd,
            }
        },
        "permission_denials": report.denials,
        "session_id": Path(report.journal).parent.name,
        "uuid": str(uuid.uuid4()),
        "agents": [report],
    }


class Stream:
    """Prints a line for each event that has a counterpart. The result follows as the last."""

    def __init__(self) -> None:
        self._session = ""
        self._model = ""

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Started):
            self._session, self._model = event.run_id, event.model
        if line := self._line(event):
            say_json(line | {"session_id": self._session, "uuid": str(uuid.uuid4())}, indent=0)

    def _line(self, event: events.Event) -> dict[str, Any] | None:
        match event:
            case events.Started():
                tools = [tool.name for tool in event.tools]
                return _system(
                    "init",
                    cwd=event.cwd,
                    model=event.model,
                    tools=tools,
                    permissionMode=event.permission_mode,
                )
            case events.Replied(reply):
                return _message("assistant", _content(reply), model=self._model, usage=reply.usage)
            case events.ToolFinished(outcome):
                block = {
                    "tool_use_id": outcome.call_id,
                    "content": outcome.content,
                    "is_error": outcome.is_error,
                }
                return _message("user", [{"type": "tool_result", **block}])
            case events.Retrying(attempt, delay, reason):
                return _system("api_retry", attempt=attempt, retry_delay_ms=round(delay * 1000), error=reason)
            case events.Compacted(tokens_before=tokens):
                return _system("compact_boundary", compact_metadata={"trigger": "auto", "pre_tokens": tokens})
        return None


def _system(subtype: str, **fields: Any) -> dict[str, Any]:
    return {"type": "system", "subtype": subtype, **fields}


def _message(role: str, content: list[dict[str, Any]], **fields: Any) -> dict[str, Any]:
    return {"type": role, "message": {"role": role, "content": content, **fields}, "parent_tool_use_id": None}


def _content(reply: Reply) -> list[dict[str, Any]]:
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "tool_use", "id": block.id, "name": block.name, "input": _input(block)}
        for block in reply.blocks
        if isinstance(block, Text | ToolCall)
    ]


def _input(call: ToolCall) -> dict[str, Any]:
    try:
        return parse_arguments(call.arguments)
    except ToolError:
        return {}
