"""A Mermaid flowchart. Code writes all of its syntax, and a model's words are only ever labels."""

import re
from collections.abc import Sequence

from depute.core.text import CONTROLS, counted
from depute.workflows.explore.overview import Link, Part

# Mermaid refuses over 500 edges or 50,000 characters. Every character of a label may take nine.
MOST_NODES, MOST_EDGES = 40, 80
_NODE_CHARS, _EDGE_CHARS = 48, 32
_ACTIVE = re.compile(
    r"[^\w ./-]"
    # Labels are Markdown too, where these could begin a list, an emphasis or a link.
    r"|(?<![^\W_])[_./-]|[_./-](?![^\W_])|(?<=www)\."
    # The parser takes any line with `direction TB` in it for that statement.
    r"|(?<=direction) ",
    re.IGNORECASE,
)


def as_mermaid(parts: Sequence[Part], links: Sequence[Link]) -> str:
    """A link's end that is no part, such as a database, is drawn with round ends."""
    at = {part.where: part.name for part in parts if part.where}  # A model may name an end by its place.
    links = [
        Link(at.get(each.source, each.source), at.get(each.target, each.target), each.how) for each in links
    ]
    names: dict[str, str] = {}
    for name in (
        *(part.name for part in parts),
        *(end for link in links for end in (link.source, link.target)),
    ):
        names.setdefault(_key(name), name)
    known = {_key(part.name) for part in parts}
    nodes = {key: f"n{number}" for number, key in enumerate(list(names)[:MOST_NODES], 1)}
    edges: dict[tuple[str, str], str] = {}
    for link in links:
        edges.setdefault((_key(link.source), _key(link.target)), link.how)
    drawn = [ends for ends in edges if all(end in nodes for end in ends)][:MOST_EDGES]
    lines = ["flowchart LR"]
    for key, node in nodes.items():
        label = _label(names[key], _NODE_CHARS) or "unnamed"
        lines.append(f'  {node}["{label}"]' if key in known else f'  {node}(["{label}"])')
    for source, target in drawn:
        label = _label(edges[source, target], _EDGE_CHARS)
        arrow = f'-->|"{label}"|' if label else "-->"
        lines.append(f"  {nodes[source]} {arrow} {nodes[target]}")
    if (len(names), len(edges)) != (len(nodes), len(drawn)):
        left = counted(len(names) - len(nodes), "part"), counted(len(edges) - len(drawn), "link")
        lines.append(f'  more>"Not drawn: {" and ".join(left)}"]')
    return "\n".join(lines)


def _key(name: str) -> str:
    """A model does not spell a name the same way twice."""
    return " ".join(name.replace("`", "").casefold().split())


def _label(text: str, most: int) -> str:
    line = " ".join(CONTROLS.sub(" ", text).replace("`", "").split())
    short = line if len(line) <= most else f"{line[: most - 1]}\u2026"
    return _ACTIVE.sub(lambda match: f"#{ord(match[0])};", short)
