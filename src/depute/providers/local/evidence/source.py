"""Recognises definitions and scopes in lines of source, roughly and in most languages.

The patterns keep to the syntax that ripgrep and Python share.
"""

import re
from dataclasses import dataclass
from functools import cached_property

FILE_SUFFIXES = (
    *("py", "pyi", "js", "jsx", "mjs", "ts", "tsx", "go", "rs", "java", "kt", "swift", "rb", "php"),
    *("cs", "c", "h", "cc", "cpp", "hpp", "sh", "sql", "html", "css", "vue", "md", "rst", "txt"),
    *("log", "csv", "json", "toml", "yaml", "yml", "ini", "cfg", "xml", "out", "jsonl"),
)

_MODIFIERS = r"(?:(?:export|default|pub|pub\(\w+\)|public|private|protected|static|final|abstract|async) )*"
_OPENS_SCOPE = r"(?:def|class|fn|func|func \([^)]*\)|function|struct|enum|interface|trait|type)"
_OPENS_VARIABLE = r"(?:self\.|this\.|(?:const|let|var|val|static|final)(?: \w+)? )?"


def scope_pattern(name: str = r"\w+") -> str:
    return rf"^\s*{_MODIFIERS}{_OPENS_SCOPE} ({name})\b"


def definition_pattern(name: str = r"\w+") -> str:
    assignment = rf"^\s*{_MODIFIERS}{_OPENS_VARIABLE}({name})\s*(?::[^=]*)?=(?:[^=]|$)"
    return rf"{scope_pattern(name)}|{assignment}|^#define ({name})\b"


_DEFINITION = re.compile(definition_pattern())
_GREP_LINE = re.compile(r"^(.+?):(\d+):(.*)$", re.M)
_ASIDE = re.compile(
    r"(^|/)(tests?|__tests__|spec|docs?|examples?|benchmarks?|fixtures|vendor)/"
    r"|(^|/)(test_|conftest)|[._](test|spec)\.|\.(md|rst|txt)$"
)
_COMMENT = re.compile(r"\s*(#|//|/?\*|>>>|r?\"\"\"|[A-Z][a-z]+ [a-z]+ [a-z]+ )")
_IMPORT = re.compile(r"\s*(import |from \S+ import |use |[\"']?\w+[\"']?,$)")


@dataclass(frozen=True)
class Line:
    path: str
    number: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}:{self.number}"

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())

    @cached_property
    def defines(self) -> str | None:
        match = _DEFINITION.match(self.text)
        return next(filter(None, match.groups())) if match else None

    @property
    def opens_scope(self) -> bool:
        return bool(re.match(scope_pattern(), self.text))

    @property
    def opens_type(self) -> bool:
        return self.opens_scope and not re.search(r"\b(def|fn|func|function) ", self.text)

    @property
    def is_aside(self) -> bool:
        """Tests, documents and examples repeat a project's names without being where things happen."""
        return bool(_ASIDE.search(self.path))

    @property
    def is_comment(self) -> bool:
        return bool(_COMMENT.match(self.text))

    @property
    def is_import(self) -> bool:
        """Also true of one name in a list of them."""
        return bool(_IMPORT.match(self.text))


def parse_grep(output: str) -> list[Line]:
    return [Line(path, int(number), text) for path, number, text in _GREP_LINE.findall(output)]


def enclosing(line: Line, outline: list[Line]) -> Line | None:
    """The function or type around `line`, given the lines that open its file's scopes.

    Of nested functions it is the outer one, since an outline does not show where the inner one ended.
    """
    found, indent = None, line.indent
    for scope in reversed(outline):
        if scope.number < line.number and scope.indent < indent:
            if found and (found.opens_type or scope.opens_type):
                break
            found, indent = scope, scope.indent
    return found
