"""What a shell command would run, as far as that can be known without running it."""

import re
import shlex
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

from depute.permissions.misreadings import is_misread, with_lost_dashes_quoted

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

# The only syntax that a narrow rule can allow. Anything else is not understood.
_PLAIN_NODES = frozenset(
    {
        *("program", "list", "pipeline", "subshell", "negated_command", "comment", "redirected_statement"),
        *("command", "command_name", "word", "number", "string", "string_content", "raw_string"),
        *("concatenation", "simple_expansion", "variable_name", "special_variable_name"),
        *("command_substitution", "variable_assignment", "file_redirect", "file_descriptor"),
        *("heredoc_redirect", "heredoc_start", "heredoc_body", "heredoc_content", "heredoc_end"),
    }
)
_LITERAL_NODES = frozenset(
    {"command_name", "word", "number", "string", "string_content", "raw_string", "concatenation"}
)
_MAX_NODES = 10_000
_MAX_PIPES = _ALWAYS_QUICK_CHARS = 2000
_MAX_READS, _READ_BYTES = 30_000, 256
_KEYWORDS = frozenset(
    {"if", "then", "do", "for", "while", "until", "case", "select", "coproc", "function", "{", "!"}
)
_HARMLESS_VARIABLE = re.compile(r"(LANG|LC_\w+|TZ|CI|NO_COLOR|FORCE_COLOR|TERM|COLUMNS|NODE_ENV|RUST_\w+)=")
# The parser and bash disagree about these: a line joined inside a word, and white space other than ASCII's.
_MISPARSED = re.compile(r"\S\\\n\S|[^\S \t\n]|\x00")
_FIXED_HEREDOC = re.compile(r"""(?s)"\$\(cat <<\s?(['"]?)(\w+)\1\n(.*?)\n\2\n\s*\)\"""")


class Shape(Struct, frozen=True):
    """What is known of each word that an expansion gives."""

    start: str
    end: str
    is_file: bool
    is_many: bool


class Word(Struct, frozen=True):
    text: str
    """Without its quotes, when it is literal."""
    literal: bool = True
    shape: Shape | None = None
    """For one that is not literal. Without a shape, it may become any words."""


UNKNOWN = Word("", literal=False)

Part = tuple[Word, ...]
"""One program with its arguments."""


class Script(Struct, frozen=True):
    parts: tuple[Part, ...]
    """Every command at any depth, substitutions included."""
    outputs: tuple[Word, ...]
    """The files that it redirects to."""
    inputs: tuple[Word, ...]
    plain: bool
    """All of the syntax is understood."""
    opaque: bool
    """It may run commands that are not among `parts`."""


@lru_cache(maxsize=256)
def parse(command: str) -> Script:
    if not (root := _tree_within_bounds(command)):
        return Script(parts=(), outputs=(), inputs=(), plain=False, opaque=True)
    nodes, source = list(_descendants(root)), command.encode()
    if (mended := with_lost_dashes_quoted(nodes, source)) != source:
        root, source = _parser().parse(mended).root_node, mended
        nodes = list(_descendants(root))
    opaque = root.has_error or bool(_MISPARSED.search(command)) or any(map(_hides_a_command, nodes))
    opaque = opaque or any(is_misread(node, source) for node in nodes)
    redirects = [each for node in nodes if node.type == "file_redirect" for each in _redirected(node)]
    plain = not opaque and all(map(_is_plain, nodes))
    return Script(
        parts=tuple(_words(node, plain=plain) for node in nodes if node.type == "command"),
        outputs=tuple(word for operator, word in redirects if ">" in operator),
        inputs=tuple(word for operator, word in redirects if ">" not in operator),
        plain=plain,
        opaque=opaque,
    )


def as_written(command: str) -> list[str]:
    """Each command at any depth, with its variables, quotes and redirections. Failing that, the whole."""
    nodes = _descendants(root) if (root := _tree_within_bounds(command)) else ()
    found = [
        _text(node.parent if node.parent and node.parent.type == "redirected_statement" else node)
        for node in nodes
        if node.type == "command"
    ]
    return [*found, *([command.strip()] if parse(command).opaque or not found else [])]


def syntax_tree(command: str) -> "Node":
    return _parser().parse(command.encode()).root_node


def _tree_within_bounds(command: str) -> "Node | None":
    if len(command) > _ALWAYS_QUICK_CHARS and not _parses_quickly(command.encode()):
        return None
    root = syntax_tree(command)
    return root if root.descendant_count <= _MAX_NODES else None


def _parses_quickly(data: bytes) -> bool:
    """The parser's work grows with the square of a pipeline, and of some errors, which it rereads."""
    reads_left = _MAX_READS

    def read(offset: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return data[offset : offset + _READ_BYTES] if reads_left > 0 else b""

    if data.count(b"|") > _MAX_PIPES:
        return False
    _parser().parse(read)
    return reads_left > 0


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _descendants(root: "Node") -> Iterator["Node"]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _is_plain(node: "Node") -> bool:
    if node.type == "variable_assignment":
        return bool(_HARMLESS_VARIABLE.match(_text(node)))
    return node.type in _PLAIN_NODES


def _hides_a_command(node: "Node") -> bool:
    if node.type == "command":
        # After `!`, `time` or `coproc`, the parser takes a compound command for plain words.
        words = [_text(child) for child in node.named_children]
        return bool(words) and (
            words[0] in _KEYWORDS or (words[0] == "time" and not _KEYWORDS.isdisjoint(words))
        )
    if node.type == "file_redirect":
        # In `git > log push`, the parser gives `push` to the redirection, and bash gives it to git.
        # What follows `>&` bash expands twice, so quotes protect nothing. In `>&-a`, `a` is an argument.
        is_odd = re.match(r"\d*[<>]&(?! *(?:-|[\w./][\w./-]*)$)", _text(node))
        return len(node.children_by_field_name("destination")) > 1 or bool(is_odd)
    if node.type == "heredoc_redirect":
        start = next((_text(child) for child in node.children if child.type == "heredoc_start"), "")
        expands = not re.search(r"['\"\\]", start)
        return bool(node.child_by_field_name("argument")) or (
            expands and bool(re.search(r"`|\$\(", _text(node)))
        )
    if node.type in ("word", "regex", "extglob_pattern", "string_content"):
        # Inside `${...}` and `[[ ... ]]`, the parser can take a substitution for text.
        return bool(re.search(r"`|\$\(", re.sub(r"\\.", "", _text(node))))
    if node.type == "command_substitution":
        # Between backticks, bash takes a backslash off these before it parses.
        return bool(re.search(r"\\[`$\\]" if "`" in _text(node)[:2] else r"\\`", _text(node)))
    return False


def _redirected(redirect: "Node") -> Iterator[tuple[str, Word]]:
    """The operator and the file, unless it is a device or another descriptor."""
    operator = next((child.type for child in redirect.children if not child.is_named), "")
    target = redirect.child_by_field_name("destination")
    if target is None or (operator in (">&", "<&") and target.type == "number"):
        return
    if _text(target) not in ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"):
        yield operator, _word(target)


def _words(command: "Node", *, plain: bool) -> Part:
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    # In a script that is not plain, `cat` may be a function.
    return tuple((_fixed_heredoc(node) if plain else None) or _word(node) for node in nodes)


def _fixed_heredoc(node: "Node") -> Word | None:
    """The usual way to pass several lines: "$(cat <<'EOF' ...)"."""
    if node.type != "string" or not (match := _FIXED_HEREDOC.fullmatch(_text(node))):
        return None
    quote, end, body = match.groups()
    may_differ = re.search(rf"(?m)^{end}", body) or (not quote and re.search(r"[$`\\]", body))
    return None if may_differ else Word(body.rstrip("\n"))


def _shape(node: "Node") -> Shape | None:
    text, pieces = _text(node), node.named_children if node.type == "concatenation" else [node]
    bare = "".join(_text(each) for each in pieces if each.type in ("word", "number"))
    is_split = any(each.type not in ("word", "number", "string", "raw_string") for each in pieces)
    if is_split or re.search(r"[$\\]", bare) or re.search(r"\$@|\$\{(!|.*@)", text, re.DOTALL):
        return None
    start = re.match(r'"?([\w./=:@%+ -]*)', text)
    end = re.search(r'[./][\w./-]*(?="?\Z)', text[-200:])
    assert start
    is_many = bool(re.search(r"[*?\[{]", bare))
    if "{" in bare and not start[1]:
        return None
    return Shape(start[1], end[0] if end else "", is_file=bool(end) or text[0] in "*?", is_many=is_many)


def _is_literal(node: "Node") -> bool:
    return node.type in _LITERAL_NODES and not (node.type == "word" and re.search(r"[*?\[{$]", _text(node)))


def _word(node: "Node") -> Word:
    text = _text(node)
    if not all(map(_is_literal, _descendants(node))):
        return Word(text) if text == "{}" else Word(text, literal=False, shape=_shape(node))
    try:
        (unquoted,) = shlex.split(text)
    except ValueError:
        return Word(text, literal=False)
    return Word(unquoted)
