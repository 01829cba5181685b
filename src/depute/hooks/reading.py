"""Hooks as people write them. Whatever will not run is accounted for."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from depute.core.agent import mentions_guard
from depute.core.errors import nearest
from depute.core.plugin import Plugin
from depute.core.rules import KNOWN_TOOLS, PlacedRule, fold, parse_rule, split_rules
from depute.hooks.hook import EVENTS, GUARD, TOOL_EVENTS, CommandHandler, Handler, Hook, Hooks

_EVENTS = {fold(event): event for event in EVENTS}
_KINDS_NOT_RUN = ("agent", "mcp_tool")


class Skipped(Struct, frozen=True, kw_only=True):
    message: str
    is_guard: bool
    is_mistake: bool
    """Else it is sound, but of a kind that depute does not run."""


class Reading(Struct, frozen=True):
    hooks: Hooks
    skipped: tuple[Skipped, ...]

    def doubts(self) -> Iterator[str]:
        """A guard with a mistyped matcher would never run, and nobody would know."""
        for hook in self.hooks.all:
            may_hide_a_bar = re.search(r"[(\[]|\\\|", hook.matcher)
            for piece in [hook.matcher] if may_hide_a_bar else hook.matcher.split("|"):
                is_idle = not any(map(replace(hook, matcher=piece).matches, KNOWN_TOOLS))
                if hook.event == GUARD and is_idle and "mcp" not in piece and "__" not in piece:
                    yield f"{hook.place}: the matcher {piece!r} fits no tool of depute's or Claude Code's."


class HookReader(Struct, frozen=True):
    place_of: Callable[..., str]
    """Where a run of keys and strings is written."""
    anchor: Path
    plugin: Plugin | None = None
    folder: Path | None = None

    def read(self, written: Any) -> Reading:
        found = list(self._read_events(written))
        return Reading(
            Hooks(tuple(each for each in found if isinstance(each, Hook))),
            tuple(each for each in found if isinstance(each, Skipped)),
        )

    def _read_events(self, written: Any) -> Iterator[Hook | Skipped]:
        if not isinstance(written, dict):
            message = f"{self.place_of('hooks')}: hooks must be an object, with a key for each event."
            yield Skipped(message=message, is_guard=mentions_guard(written), is_mistake=True)
            return
        for key, groups in ((str(key), groups) for key, groups in written.items() if groups):
            if event := _EVENTS.get(fold(key)):
                for group in _listed(groups):
                    yield from self._read_group(key, event, group)
                continue
            # PostToolBatch is an event of its own, so only a slip of a letter or two counts as a misspelling.
            meant = nearest(fold(key), _EVENTS, cutoff=0.87)
            is_guard = _EVENTS[meant] == GUARD if meant else mentions_guard({key: _keys_of(groups)})
            what = f"there is no hook event {key!r}." if meant or is_guard else f"depute runs no {key} hooks."
            hint = f" Did you mean {_EVENTS[meant]!r}?" if meant else ""
            message = f"{self.place_of(key)}: {what}{hint}"
            yield Skipped(message=message, is_guard=is_guard, is_mistake=bool(meant or is_guard))

    def _read_group(self, key: str, event: str, group: Any) -> Iterator[Hook | Skipped]:
        is_nested = isinstance(group, dict) and "hooks" in group
        for fields in _listed(group["hooks"]) if is_nested else [group]:
            fields = {"command": fields} if isinstance(fields, str) else fields
            given = (group if is_nested else {}) | (fields if isinstance(fields, dict) else {})
            texts = (given.get(name) for name in ("command", "url", "prompt"))
            place = self.place_of(key, *(text for text in texts if isinstance(text, str)))
            if given.get("type") in _KINDS_NOT_RUN:
                message = f"{place}: depute runs no hooks of type {given['type']}."
                yield Skipped(message=message, is_guard=event == GUARD, is_mistake=False)
                continue
            try:
                yield self._hook(event, given, place)
            except (ValueError, re.error) as error:
                message = f"{place}: this {event} hook cannot be read: {error}."
                yield Skipped(message=message, is_guard=event == GUARD, is_mistake=True)

    def _hook(self, event: str, given: dict[str, Any], place: str) -> Hook:
        """Raises `ValueError`, or `re.error` for the matcher."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() - {"matcher"}:
            if nearest(str(name), ["matcher"], cutoff=0.8):
                raise ValueError(f"write {name!r} as 'matcher'")
        kind = "http" if "url" in given else "prompt" if "prompt" in given else "command"
        handler: Handler = msgspec.convert({"type": kind} | given, Handler, strict=False)
        matcher = "|".join(msgspec.convert(_listed(given.get("matcher", "")), list[str])).strip()
        rules = split_rules(msgspec.convert(given.get("if", ""), str))
        if event in TOOL_EVENTS and not rules and _is_a_list_of_rules(matcher):
            matcher, rules = "", split_rules(matcher)
        if rules and event not in TOOL_EVENTS:
            raise ValueError("`if` works only on events about a tool call")
        if matcher != "*":
            re.compile(matcher)
        if isinstance(handler, CommandHandler) and handler.detached:
            handler = replace(handler, on_failure="continue")
        condition = tuple(PlacedRule(parse_rule(rule), place, self.anchor) for rule in rules)
        return Hook(
            event=event,
            matcher=matcher,
            handler=handler,
            condition=condition,
            place=place,
            plugin=self.plugin,
            folder=self.folder,
        )


def _is_a_list_of_rules(matcher: str) -> bool:
    """As a pattern, `Edit|Bash(git push *)` would miss Bash. But `Task(Create|Update)` is meant as one."""
    try:
        rules = list(map(parse_rule, pieces := split_rules(matcher)))
        narrow = [piece for piece in pieces if "(" in piece]
        is_plain = all(rule.tool in KNOWN_TOOLS or rule.tool.startswith("mcp__") for rule in rules)
    except ValueError:
        return False
    is_a_pattern = any(re.fullmatch(r"mcp__.*|\w+\(([A-Z][a-z]+\|?)+\)", piece) for piece in narrow)
    return bool(narrow) and is_plain and not is_a_pattern


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] * (value is not None)


def _keys_of(value: Any) -> list[str]:
    return list(value) if isinstance(value, dict) else []
