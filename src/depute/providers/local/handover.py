"""Delegation, cut down to what a small model does well: choosing an agent, and passing on its answer.

Shown its own tools beside `Agent`, such a model guesses at a search. Left to restate a question, it garbles
the names. So a request that belongs with an agent is put to it with that one tool, and goes on word for word.
"""

import re
from dataclasses import dataclass
from typing import Self

from depute.core.messages import Message, Text, ToolCall, ToolResult
from depute.providers.local.evidence import Evidence
from depute.providers.local.evidence.clues import EARLIER, Clues, own_words
from depute.providers.local.evidence.exchange import Exchange
from depute.providers.local.evidence.search import NOT_FOUND
from depute.providers.local.evidence.steps import Findings
from depute.providers.local.toolbox import Tool

AGENT = "Agent"
DELEGATION_TOOLS = frozenset({AGENT, "SendMessage", "TaskStop", "SearchAgents", "TaskApply"})

_LISTING = re.compile(r"(?:\A|\n\n)# Agents that you can start\n(.+(?:\n.+)*)")
_ENTRY = re.compile(r"^- (.+?)(?:: .*)?$", re.M)
_FORK = "fork"  # a copy of a small model knows no better
_PROJECT_INSTRUCTIONS = "\n\n# Instructions from "
_TOLD_TO_DELEGATE = re.compile(r"\bdelegate\b|\bhand\b[^.\n]*\b(sub)?agents?\b", re.I)
_REPORT = re.compile(r'\A\[(?P<facts>.*)\]\n<subagent authority="none">\n(?P<text>(?s:.*))\n</subagent>')
_LAUNCH = re.compile(r"\A\[(.+) \w+ is at work\. Its report will come in a later message\.\]\Z")
_OPENING_PLACE = re.compile(r"^`([^`\n]+:\d+)`", re.M)
_CHOOSE = "Start the agent whose description fits this request best."
_SEARCHER = "Explore"
_CHOOSE_THE_SEARCHER = f"This asks for something to be found in the code, which is what {_SEARCHER} is for."
_CHOOSE_OR_ANSWER = "If this needs the project's files, start the agent that fits. If not, just reply."
_PASS_ON = "Tell the user what the report says. Add nothing."


@dataclass(frozen=True)
class Team:
    """The agents that a system prompt lists."""

    names: tuple[str, ...]
    is_told_to_delegate: bool
    system_without: str
    """The system prompt, less the list."""

    @classmethod
    def of(cls, system: str) -> Self | None:
        if not (listings := list(_LISTING.finditer(system))):
            return None
        listing = listings[-1]
        before, after = system[: listing.start()], system[listing.end() :]
        names = tuple(name for name in _ENTRY.findall(listing[1]) if name != _FORK)
        own_prompt = before.partition(_PROJECT_INSTRUCTIONS)[0]
        return cls(names, bool(_TOLD_TO_DELEGATE.search(own_prompt)), before + after)

    def named_in(self, task: str) -> tuple[str, ...]:
        return tuple(name for name in self.names if _naming(name).search(own_words(task)))


def _naming(name: str) -> re.Pattern[str]:
    """As in `@agent-NAME` and "use the NAME agent to", with the words that only serve to name it."""
    name = re.escape(name)
    verb = r"\b(?:please )?(?:use|using|ask|have|let|get|run|start|with)"
    mention = rf'(?:{verb} )?(?<![\w`])@(?:agent-{name}(?![\w/-])|"{name} \(agent\)")'
    return re.compile(
        rf"(?:{mention}|{verb} (?:the |an? )?`?{name}`? (?:sub-?)?agent\b)[,:]?(?: to\b)? *", re.I
    )


def is_done_alone(task: str) -> bool:
    """An edit or a command gains nothing from a go-between, nor does a task that brings its own material."""
    return Clues.of(task).orders_work or "\n" in task.partition(EARLIER)[0].strip()


def needs_the_project(task: str) -> bool:
    """Left to choose, a small model says that it cannot see the files."""
    clues = Clues.of(own_words(task))
    is_pointed = clues.want or clues.is_about_changes or clues.files or clues.names
    return bool(is_pointed or clues.speaks_of_the_project)


def is_for_the_searcher(task: str, choices: tuple[str, ...]) -> bool:
    """Among many agents, a small model chooses by a question's topic, and gives a look-up to a reviewer."""
    clues = Clues.of(own_words(task))
    is_a_look_up = clues.seeks_a_place or (bool(clues.names) and clues.want in ("value", "uses"))
    return is_a_look_up and _SEARCHER in choices


def agent_tool(names: tuple[str, ...], task: str) -> Tool:
    choice = {"subagent_type": {"enum": list(names)}}
    schema = {"type": "object", "properties": choice, "required": list(choice)}
    return Tool(AGENT, "Hand the request to an agent, and get its report.", schema, fixed={"prompt": task})


def brief(task: str, named: tuple[str, ...]) -> str:
    """Without the order to start an agent, which that agent would try to obey."""
    for name in named:
        task = _naming(name).sub("", task, count=1)
    return task.strip() if re.search(r"\w", task) else "Do your job on this project."


def hand_over(exchange: Exchange, *, insist: bool, to_the_searcher: bool = False) -> Evidence:
    """First the call, and then an answer from the report."""
    advice = _CHOOSE_THE_SEARCHER if to_the_searcher else _CHOOSE if insist else _CHOOSE_OR_ANSWER
    messages = (*exchange.earlier, _ending_with(exchange.opening, advice))
    if not exchange.later:
        return Evidence((), Findings(), messages, must_call=insist)
    later = (_ending_with(each, _PASS_ON) if _reports(each) else each for each in exchange.later)
    heard = exchange.later[:-2] if exchange.is_mending else exchange.later
    findings = (_wait(heard[-1]) or _findings(_reports(heard[-1]))) if heard else Findings()
    return Evidence((), findings, (*messages, *later))


def has_begun_alone(exchange: Exchange) -> bool:
    """Another model, or other instructions, may have made the history."""
    calls = (block for message in exchange.later for block in message.blocks if isinstance(block, ToolCall))
    return any(call.name != AGENT for call in calls)


def _ending_with(message: Message, text: str) -> Message:
    return Message(message.role, (*message.blocks, Text(text)))


def _reports(message: Message) -> list[re.Match[str]]:
    texts = [block.content for block in message.blocks if isinstance(block, ToolResult)]
    texts += [block.text for block in message.blocks if isinstance(block, Text) and message.role == "user"]
    return list(filter(None, map(_REPORT.match, texts)))


def _wait(message: Message) -> Findings | None:
    """Until a child in the background has reported, any answer would be invented."""
    launches = (_LAUNCH.match(block.content) for block in message.blocks if isinstance(block, ToolResult))
    names = [launch[1] for launch in launches if launch]
    return (
        Findings(admission=f"I have asked {', '.join(names)}.") if names and not _reports(message) else None
    )


def _findings(reports: list[re.Match[str]]) -> Findings:
    """The answer to a look-up binds the parent as it bound the child. Any other report is retold freely."""
    if len(reports) != 1 or "Unverified" in reports[0]["facts"]:
        return Findings()
    text = reports[0]["text"]
    if text.startswith(NOT_FOUND):
        return Findings(admission=text.partition("\n")[0])  # a later line could be read as a call
    if all(map(_OPENING_PLACE.match, text.split("\n"))):
        return Findings(admission=text)  # given room, it adds explanations that it has made up
    places = _OPENING_PLACE.findall(text) if _OPENING_PLACE.match(text) else ()
    return Findings(places=tuple(dict.fromkeys(places)))
