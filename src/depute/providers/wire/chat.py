"""OpenAI's Chat Completions protocol, as the many servers that imitate it speak it."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct, field

from depute.core.messages import Message, Opaque, ReplyBlock, Text, ToolCall, ToolResult
from depute.core.model import Reply, Request, Stop, Usage
from depute.providers.failures import from_stream
from depute.providers.known import Quirks
from depute.providers.wire.base import (
    Adapter,
    Json,
    Reader,
    TokenDetails,
    assemble,
    data_url,
    filled,
    split_usage,
)
from depute.providers.wire.codec import as_object, decode, encode, portable, replayable

_PROTOCOL = "chat"
_STOPS: dict[str, Stop] = {
    "length": "cut_off",
    "model_length": "window_full",
    "content_filter": "refused",
    "malformed_function_call": "invalid",
}
# Servers without a reasoning parser leave the model's thinking at the start of its text.
_INLINE_THINKING = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)
# Google's documented stand-in for the signature of a call that Gemini did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class _Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Json | None = None


class _Delta(Struct):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_CallDelta] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    extra_content: Json | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: TokenDetails | None = None

    def usage(self) -> Usage | None:
        prompt = self.prompt_tokens or 0
        # Gemini bills thinking as output, but counts it only in the total.
        output = max(self.completion_tokens or 0, (self.total_tokens or 0) - prompt)
        return split_usage(prompt, output, self.prompt_tokens_details) if prompt else None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
    error: Any = None
    object: str | None = None


_CHUNKS = msgspec.json.Decoder(_Chunk)
_ANYTHING = msgspec.json.Decoder()


class _Call(Struct):
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    signature: Json | None = None

    def is_whole(self) -> bool:
        closed = self.pieces and self.pieces[-1].rstrip().endswith("}")
        return bool(closed) and as_object("".join(self.pieces)) is not None


class _Calls:
    """Sorts pieces into calls. Servers omit the index or the id, reuse them, or repeat the name."""

    def __init__(self) -> None:
        self.all: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}

    def add(self, delta: _CallDelta) -> None:
        function = delta.function or _Function()
        piece = function.arguments or ""
        if isinstance(piece, dict):
            piece = encode(piece).decode()
        call = self._continued(delta, function.name, piece)
        if call is None:
            call = _Call()
            self.all.append(call)
        self._by_index[delta.index] = self._by_index[None] = call
        call.id = call.id or delta.id or ""
        call.name = call.name or function.name or ""
        call.signature = delta.extra_content or call.signature
        if piece:
            call.pieces.append(piece)

    def _continued(self, delta: _CallDelta, name: str | None, piece: str) -> _Call | None:
        call = self._by_index.get(delta.index)
        if delta.index is None and delta.id and not name:
            return next((each for each in self.all if each.id == delta.id), call)
        if call and name and call.name:
            renamed = name != call.name or (delta.id and call.id and delta.id != call.id)
            if renamed or ((piece or delta.index is None) and call.is_whole()):
                return None
        return call


class _ChatReader(Reader):
    def __init__(self, quirks: Quirks, on_text: Callable[[str], None]) -> None:
        super().__init__(quirks, on_text)
        self._text: list[str] = []
        self._calls = _Calls()
        self._thoughts: list[str] = []
        self._thought_field = "reasoning_content"
        self._details: list[Json] = []
        self._signature: Json | None = None
        self._refused = False
        self._stop: Stop | None = None
        self._usage: Usage | None = None

    def _read(self, data: bytes) -> bool:
        if data.startswith(b"[DONE]"):
            self.finished = True
            return True
        # Gemini wraps an error in a list.
        chunk = None if data.startswith(b"[") else decode(data, _CHUNKS)
        if chunk is None or chunk.error or chunk.object == "error":
            raise from_stream((chunk and chunk.error) or decode(data, _ANYTHING))
        if chunk.usage:
            self._usage = chunk.usage.usage() or self._usage
        if not chunk.choices:
            return False
        choice = chunk.choices[0]
        if choice.error or choice.finish_reason == "error":
            raise from_stream(choice.error)
        if reason := (choice.finish_reason or "").split():
            self._stop = _STOPS.get(reason[-1].lower(), self._stop or "done")
        return choice.delta is not None and self._extend(choice.delta)

    def _extend(self, delta: _Delta) -> bool:
        text = delta.content or delta.refusal
        if isinstance(text, list):
            text = "".join(str(part.get("text") or "") for part in text)
        if text:
            self._text.append(text)
            self._show(text)
        self._refused |= bool(delta.refusal)
        for call in delta.tool_calls or ():
            self._calls.add(call)
        if thought := delta.reasoning_content or delta.reasoning:
            self._thoughts.append(thought)
            self._thought_field = "reasoning_content" if delta.reasoning_content else "reasoning"
        self._details += delta.reasoning_details or ()
        self._signature = delta.extra_content or self._signature
        if text or delta.tool_calls:
            self.writing = not self._quirks.buffers_calls
        return bool(delta.content or text or delta.tool_calls or thought or delta.reasoning_details)

    def _is_whole(self) -> bool:
        return self.finished or self._stop is not None

    def _reply(self) -> Reply:
        blocks: list[ReplyBlock] = []
        calls = self._calls.all
        if self._details:
            blocks.append(Opaque(_PROTOCOL, {"reasoning_details": _merged(self._details)}))
        elif self._thoughts:
            blocks.append(Opaque(_PROTOCOL, {self._thought_field: "".join(self._thoughts)}))
        blocks.append(Text(_INLINE_THINKING.sub("", "".join(self._text))))
        if calls:
            calls[0].signature = calls[0].signature or self._signature
        for call in calls:
            extra = {_PROTOCOL: call.signature} if call.signature else None
            blocks.append(ToolCall(call.id, call.name, "".join(call.pieces), extra))
        return Reply(tuple(blocks), "refused" if self._refused else self._stop or "done", self._usage)


def _merged(fragments: list[Json]) -> list[Json]:
    """OpenRouter streams a reasoning block in fragments, and its signature holds only for the whole."""
    runs: list[list[Json]] = []
    for fragment in fragments:
        last = runs[-1][-1] if runs else {}
        same = all(fragment.get(name) == last.get(name) for name in ("type", "index"))
        if runs and same and "data" not in fragment and not last.get("signature"):
            runs[-1].append(fragment)
        else:
            runs.append([fragment])
    blocks = []
    for run in runs:
        block = run[0] | {name: value for fragment in run for name, value in fragment.items() if value}
        for name in block.keys() & ("text", "summary"):
            block[name] = "".join(str(fragment.get(name) or "") for fragment in run)
        blocks.append(block)
    return blocks


class ChatCompletions(Adapter):
    route = "/chat/completions"
    reader = _ChatReader

    def body(self, request: Request, quirks: Quirks) -> bytes:
        tools = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema},
            }
            for tool in request.tools
            if request.may_call_tools or quirks.tool_choice
        ]
        fields = {
            "model": self._model,
            quirks.output_limit_field: request.max_output,
            "stream": True,
            "stream_options": {"include_usage": True} if quirks.stream_options else None,
            "reasoning_effort": quirks.effort(request.effort),
            "cache_control": {"type": "ephemeral", "ttl": request.cache_ttl} if quirks.cache_marks else None,
            "tool_choice": "none" if tools and not request.may_call_tools else None,
            "tools": tools or None,
        }
        system = [encode({"role": "system", "content": request.system})] if request.system.strip() else []
        return assemble(fields, "messages", system + self._history(request.messages, quirks))

    def _items(self, message: Message, quirks: Quirks) -> list[Json]:
        results: list[Json] = []
        calls: list[Json] = []
        images: list[Json] = []
        own: Json = {"role": message.role}
        for block in message.blocks:
            match block:
                case ToolResult(call_id, content):
                    results.append({"role": "tool", "tool_call_id": call_id, "content": filled(content)})
                    images += _images(block, quirks)
                case ToolCall():
                    calls.append(_call(block, must_be_signed=quirks.signs_calls and not calls))
                case Opaque(protocol, data) if protocol == _PROTOCOL and quirks.replays_reasoning:
                    own |= data
        text = message.text
        if calls:
            own["tool_calls"] = calls
        if images:
            own["content"] = [*images, {"type": "text", "text": text}] if text.strip() else images
        elif text.strip() or not (calls or results):
            own["content"] = filled(text)
        return [*results, own] if calls or "content" in own else results


def _images(result: ToolResult, quirks: Quirks) -> list[Json]:
    """A tool's message holds only text, so its images follow in the user's, under a line that says whose."""
    detail = {"detail": quirks.image_detail} if quirks.image_detail else {}
    parts: list[Json] = [
        {"type": "image_url", "image_url": {"url": data_url(each), **detail}} for each in result.images
    ]
    return parts and [{"type": "text", "text": f"From the result of tool call {result.call_id}:"}, *parts]


def _call(call: ToolCall, *, must_be_signed: bool) -> Json:
    function = {"name": portable(call.name), "arguments": replayable(call.arguments)}
    item = {"id": call.id, "type": "function", "function": function}
    signature = (call.extra or {}).get(_PROTOCOL) or (_UNSIGNED if must_be_signed else None)
    return {**item, "extra_content": signature} if signature else item
