"""`--output-format stream-json`: a line for each event that has a counterpart in Claude Code's stream."""

import datetime
import uuid
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from depute.cli.terminal import say_json
from depute.core import events
from depute.core.arguments import arguments_in
from depute.core.messages import Text, ToolCall
from depute.core.model import Reply
from depute.core.receipt import Report
from depute.core.version import VERSION

Line = dict[str, Any]

_TASK_STATUSES = {"completed": "completed", "cancelled": "stopped"}
_STOP_REASONS = {"cut_off": "max_tokens", "window_full": "max_tokens", "refused": "refusal"}


class _Speaker(Struct):
    id: str
    agent: str
    model: str
    depth: int
    errand: events.Errand | None
    began: float
    prompt: str | None = None
    tokens: int = 0
    calls: int = 0
    is_writing: bool = False
    report: Report | None = None

    @property
    def as_author(self) -> Line:
        if not self.errand:
            return {"parent_tool_use_id": None}
        return {
            "parent_tool_use_id": self.errand.call_id,
            "agent_id": self.id,
            "subagent_type": self.agent,
            "task_description": self.errand.description,
        }

    @property
    def as_task(self) -> Line:
        assert self.errand
        return {
            "task_id": self.id,
            "tool_use_id": self.errand.call_id,
            "description": self.errand.description,
            "subagent_type": self.agent,
        }

    def usage(self, now: float) -> Line:
        took = round((now - self.began) * 1000)
        return {"total_tokens": self.tokens, "tool_uses": self.calls, "duration_ms": took}


class Stream:
    def __init__(self, *, partial_messages: bool, subagent_text: bool) -> None:
        self._partial_messages = partial_messages
        self._subagent_text = subagent_text
        self._session = ""
        self._speakers: dict[str, _Speaker] = {}

    def show(self, event: events.Event) -> None:
        for line in self._lines(event):
            say_json(line | {"session_id": self._session, "uuid": str(uuid.uuid4())}, indent=0)

    def _lines(self, event: events.Event) -> Iterator[Line]:
        if isinstance(event, events.Started | events.Resumed):
            started = event.started
            if not self._session:
                self._session = started.run_id
                yield _init(started)
            self._speakers[event.agent_id] = _Speaker(
                event.agent_id, started.agent, started.model, started.depth, started.errand, event.time
            )
        elif speaker := self._speakers.get(event.agent_id):
            if speaker.errand:
                yield from _task_lines(event, speaker)
            shows_text = self._subagent_text or not speaker.errand
            if shows_text and self._partial_messages:
                for part in _partial_events(event, speaker):
                    yield {"type": "stream_event", "event": part, **speaker.as_author}
            yield from self._messages(event, speaker, shows_text=shows_text)

    def _messages(self, event: events.Event, speaker: _Speaker, *, shows_text: bool) -> Iterator[Line]:
        match event:
            case events.Replied(reply) if content := _content(reply, shows_text=shows_text):
                fields = {"stop_reason": _stop_reason(reply), "usage": reply.usage}
                yield _message(event, speaker, _assistant(speaker) | {"content": content} | fields)
            case events.ToolFinished(result, effects):
                if denial := effects.denial:
                    about = {"tool_name": denial.tool_name, "tool_use_id": denial.tool_use_id}
                    yield _system("permission_denied", **about, agent_id=speaker.id, message=denial.reason)
                block = {
                    "tool_use_id": result.call_id,
                    "content": result.content,
                    "is_error": result.is_error,
                }
                message = {"role": "user", "content": [{"type": "tool_result", **block}]}
                yield _message(event, speaker, message) | {"tool_use_result": self._outcome(event)}
            case events.Retrying(attempt, delay, reason):
                yield _system("api_retry", attempt=attempt, retry_delay_ms=round(delay * 1000), error=reason)
            case events.Compacted(tokens_before=tokens):
                yield _system("compact_boundary", compact_metadata={"trigger": "auto", "pre_tokens": tokens})

    def _outcome(self, event: events.ToolFinished) -> Line | str:
        effects = event.effects
        child = self._speakers.get(effects.launched or next(iter(effects.reports), ""))
        if not child:
            return event.result.content
        about = {"agentId": child.id, "agentType": child.agent, "prompt": child.prompt}
        about["resolvedModel"] = child.model
        if effects.launched or not (report := child.report):
            return {"status": "async_launched", **about, "description": child.as_task["description"]}
        return {
            "status": report.status,
            **about,
            "content": [{"type": "text", "text": report.text}],
            "totalToolUseCount": report.tool_calls,
            "totalDurationMs": report.duration_ms,
            "totalTokens": report.usage.total_tokens,
            "usage": report.usage,
        }


def _init(started: events.Started) -> Line:
    return _system(
        "init",
        cwd=started.cwd,
        model=started.model,
        tools=[tool.name for tool in started.tools],
        agents=started.agents,
        permissionMode=started.permission_mode,
        depute_version=VERSION,
        mcp_servers=[{"name": name, "status": status} for name, status in started.inventory.servers.items()],
        skills=started.inventory.skills,
        slash_commands=started.inventory.skills,
        plugins=[{"name": name, "path": path} for name, path in started.inventory.plugins.items()],
    )


def _task_lines(event: events.Event, child: _Speaker) -> Iterator[Line]:
    assert child.errand
    if child.prompt is None and isinstance(event, events.Received | events.Reserved | events.Ended):
        child.prompt = event.text if isinstance(event, events.Received) else ""
        about = {"is_backgrounded": child.errand.background, "spawn_depth": child.depth}
        yield _system("task_started", **child.as_task, **about, prompt=child.prompt)
    match event:
        case events.Charged(usage):
            child.tokens += usage.total_tokens
        case events.ToolStarted(tool=tool):
            child.calls += 1
            yield _system(
                "task_progress", **child.as_task, usage=child.usage(event.time), last_tool_name=tool
            )
        case events.Ended(report):
            child.report = report
            yield _system(
                "task_notification",
                **child.as_task,
                status=_TASK_STATUSES.get(report.status, "failed"),
                cause=report.cause,
                output_file=report.report_file or report.journal,
                summary=report.text,
                usage=child.usage(event.time),
            )


def _partial_events(event: events.Event, speaker: _Speaker) -> Iterator[Line]:
    """The text of a reply as Anthropic's protocol would stream it, whichever protocol brought it."""
    if isinstance(event, events.TextDelta):
        if not speaker.is_writing:
            speaker.is_writing = True
            yield {"type": "message_start", "message": _assistant(speaker) | {"content": []}}
            yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": event.text}}
    elif speaker.is_writing and isinstance(event, events.Charged):
        speaker.is_writing = False
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_stop"}


def _system(subtype: str, **fields: Any) -> Line:
    return {"type": "system", "subtype": subtype, **fields}


def _assistant(speaker: _Speaker) -> Line:
    return {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": speaker.model}


def _message(event: events.Event, speaker: _Speaker, message: Line) -> Line:
    timestamp = datetime.datetime.fromtimestamp(event.time, datetime.UTC)
    return {"type": message["role"], "message": message, **speaker.as_author, "timestamp": timestamp}


def _stop_reason(reply: Reply) -> str:
    return _STOP_REASONS.get(reply.stop, "tool_use" if reply.calls else "end_turn")


def _content(reply: Reply, *, shows_text: bool) -> list[Line]:
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments_in(block.arguments)}
        for block in reply.blocks
        if isinstance(block, ToolCall) or (shows_text and isinstance(block, Text))
    ]
