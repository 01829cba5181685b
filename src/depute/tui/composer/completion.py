"""What the word before the cursor could become. Finding that out blocks."""

import re
from collections.abc import Sequence

from msgspec import Struct

from depute.core.text import one_line
from depute.delegation.mentions import mentions
from depute.runtime.setup import Setup
from depute.tui.composer.drafts import Draft
from depute.tui.composer.matching import MOST_MATCHES, best_matches

_LONGEST_WORD = 300
_COMMAND = re.compile(r"/[^\s/]*")
_REFERENCE = re.compile(r"""(?<![^\s(\[,])@(?:"[^"]*|[^\s"]*)\Z""")
_AGENT = "agent-"


class Suggestion(Struct, frozen=True):
    label: str
    about: str
    draft: Draft
    """What takes the word's place."""

    @classmethod
    def of(cls, word: str, about: str = "") -> "Suggestion":
        """A folder gets no space after it, so that the list goes on into it."""
        is_folder = word.rstrip('"').endswith("/")
        return cls(word, about, Draft(word.removesuffix('"') if is_folder else f"{word} "))


def word_before(line: str, *, is_first_line: bool) -> str:
    """The command or `@` reference that `line` ends in, if any."""
    if is_first_line and len(line) <= _LONGEST_WORD and _COMMAND.fullmatch(line):
        return line
    found = _REFERENCE.search(line, max(0, len(line) - _LONGEST_WORD))
    return found[0] if found else ""


def commands_for(word: str, commands: dict[str, str], setup: Setup) -> list[Suggestion]:
    skills = {each.name: each.description for each in setup.shelf.skills if each.for_users}
    known = {name: about for name, about in (skills | commands).items() if name.isprintable()}
    names = best_matches(word[1:], known, is_fuzzy=False)
    if word == "/":
        names = [*commands, *(name for name in names if name not in commands)]
    return [Suggestion.of(f"/{name}", known[name]) for name in names]


def references_for(word: str, paths: Sequence[str], setup: Setup | None) -> list[Suggestion]:
    """With no `setup`, no agent is among them."""
    typed = word[1:].removeprefix('"')
    files = [Suggestion.of(_reference_to(path)) for path in best_matches(typed, paths)]
    agents = _agents_for(typed, setup) if setup else []
    is_for_agents = typed.startswith(_AGENT) or (len(typed) > 2 and _AGENT.startswith(typed))
    some_of_each = files[:3] + agents[:3] + files[3:] + agents[3:]  # Only a few rows show.
    found = agents + files if is_for_agents else some_of_each
    return sorted(found, key=lambda each: each.label != word)


def prompts_for(typed: str, drafts: Sequence[Draft]) -> list[Suggestion]:
    words = typed.lower().split()
    found = [each for each in drafts if all(word in each.shown.lower() for word in words)]
    return [Suggestion(one_line(each.shown, 300), "", each) for each in found[:MOST_MATCHES]]


def _agents_for(typed: str, setup: Setup) -> list[Suggestion]:
    known = {
        each.name: each.agent.description
        for each in setup.roster.definitions
        if each.agent and each.state == "active" and each.name.isprintable()
    }
    wanted = "" if _AGENT.startswith(typed) else typed.removeprefix(_AGENT)
    names = best_matches(wanted, known, is_fuzzy=typed.startswith(_AGENT))
    return [Suggestion.of(mention_of(name), known[name]) for name in names]


def mention_of(name: str) -> str:
    plain = f"@{_AGENT}{name}"
    return plain if mentions(plain) == [name] else f'@"{name} (agent)"'


def _reference_to(path: str) -> str:
    path = f"./{path}" if mentions(f"@{path}") else path
    return f'@"{path}"' if " " in path else f"@{path}"
