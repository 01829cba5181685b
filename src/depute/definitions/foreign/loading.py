"""Definitions from other tools' files."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from depute.definitions.definition import Definition
from depute.definitions.foreign.codex import read_codex
from depute.definitions.foreign.copilot import read_copilot
from depute.definitions.foreign.cursor import read_cursor
from depute.definitions.foreign.draft import Draft
from depute.definitions.foreign.gemini import Gemini
from depute.definitions.foreign.opencode import load_opencode
from depute.definitions.foreign.reader import Reader
from depute.definitions.sources import Source


def load_sources(chosen: Sequence[Source], around: Sequence[Source], reader: Reader) -> list[Definition]:
    """The agents in `chosen`, under the settings and policies in `around`.

    Both run from the highest precedence to the lowest. So does the result, but opencode's agents come last.
    """
    beside = [each for each in around if each.kind != "agents"]
    files = [each for each in chosen if each.kind == "agents" and each.format != "opencode"]
    has_gemini = any(each.format == "gemini" for each in files)
    mappings: dict[str, Callable[[Draft], None]] = {
        "codex": read_codex,
        "gemini": Gemini(
            [reader.draft(each) for each in beside if has_gemini and each.format == "gemini"]
        ).read,
        "copilot": read_copilot,
        "cursor": read_cursor,
    }
    definitions = []
    for draft in map(reader.draft, files):
        mappings[draft.source.format](draft)
        definitions.append(draft.finish())
    own, shared = ([each for each in part if each.format == "opencode"] for part in (chosen, beside))
    definitions += load_opencode(own, shared, reader) if own else ()
    return [replace(each, limits=reader.limits) for each in definitions if not each.is_readme]
