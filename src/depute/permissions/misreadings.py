"""Where tree-sitter and bash divide a command differently, so that bash could run what no rule saw."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_ONE_LINE_NODES = frozenset(
    {
        *("command", "declaration_command", "unset_command", "redirected_statement", "file_redirect"),
        *("herestring_redirect", "concatenation", "variable_assignment", "variable_assignments"),
    }
)
_SPACE = re.compile(rb"(?:[ \t]|\\\n)*+")
_LONE_DASH = re.compile(rb"[ \t](?:[ \t]|\\\n)*+(-)[ \t](?:[ \t]|\\\n)*+")
_BETWEEN_WORDS = re.compile(rb"\A|(?<=[ \t\n;&|()])(?<!\\.)")
_DELIMITER = re.compile(rb"""\\?([\w.-]+)|'([\w. -]+)'|"([\w. -]+)\"""")


def is_misread(node: "Node", source: bytes) -> bool:
    text = source[node.start_byte : node.end_byte]
    match node.type:
        case "word":  # A line that begins with a backslash is added to the command before it.
            return b"\n" in re.sub(rb"(?s)\\.", b"", text)
        case "simple_expansion":  # `$ a` is taken for `$a`.
            is_quoted = node.parent and node.parent.type in ("string", "heredoc_body")
            return not is_quoted and len(text.split()) > 1
        case "comment":
            return not _BETWEEN_WORDS.match(source, node.start_byte)
        case "heredoc_redirect":
            return not _ends_where_bash_ends_it(node, source)
    pairs = pairwise(node.children if node.type in _ONE_LINE_NODES else ())
    return any(_are_divided_wrongly(node, left, right, source) for left, right in pairs)


def with_lost_dashes_quoted(nodes: Iterable["Node"], source: bytes) -> bytes:
    """The parser drops the `-` of `python - <<E` and of `tar xf - 2>&1`, and keeps one in quotes."""
    pairs = (
        pair for node in nodes if node.type == "redirected_statement" for pair in pairwise(node.children)
    )
    gaps = (_LONE_DASH.fullmatch(source, left.end_byte, right.start_byte) for left, right in pairs)
    for place in sorted((gap.start(1) for gap in gaps if gap), reverse=True):
        source = source[:place] + b"'-'" + source[place + 1 :]
    return source


def _are_divided_wrongly(parent: "Node", left: "Node", right: "Node", source: bytes) -> bool:
    if not _SPACE.fullmatch(source, left.end_byte, right.start_byte):
        return True
    if parent.type == "command":  # `''\a` is taken for two words.
        touch = left.end_byte == right.start_byte and not right.type.endswith("_redirect")
        # So is `$a/$b/c`, but that already counts as any words.
        is_open = left.type == "concatenation" and any(
            each.type == "simple_expansion" for each in left.children
        )
        return touch and not is_open
    # Bash drops the `$` of `a$"b"`.
    return right.type == "string" and source[right.start_byte - 1 : right.start_byte] == b"$"


def _ends_where_bash_ends_it(heredoc: "Node", source: bytes) -> bool:
    """Bash wants the delimiter, without its quotes, alone on a line. The parser is less strict."""
    parts = {child.type: child for child in heredoc.children}
    start, end = parts.get("heredoc_start"), parts.get("heredoc_end")
    if not (start and end and (written := _DELIMITER.fullmatch(source, start.start_byte, start.end_byte))):
        return False
    line = (rb"\t*" if "<<-" in parts else b"") + re.escape(written[written.lastindex or 0]) + b"$"
    first = re.compile(b"(?m)^" + line).search(source, start.end_byte)
    joined = re.compile(rb"(?m)\\\n(?:$|" + line + b")").search(source, start.end_byte, end.end_byte)
    return bool(first and first.end() == end.end_byte) and not (joined and written[0] == written[1])
