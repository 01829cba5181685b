"""Adding a case to a file. Every character that the file had stays where it was."""

import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from depute.core.errors import UsageError
from depute.core.replacing import replace_file, rewrite_file
from depute.core.text import MAX_USER_FILE_BYTES, byte_size, decode, encoding_of, numbered, read_user_file
from depute.evals.cases import VERSION, load_suite, read_suite
from depute.evals.homes import Home


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """In a block, YAML would take some of the characters that Python does not print for line ends."""
        is_plain = re.sub("[\n\t]", "", text).isprintable()
        style = '"' if not is_plain else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(value: object) -> str:
    text = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=100)
    return re.sub(r"(?m)^\.\.\.\n\Z", "", text)


def append_case(case: dict[str, Any], remarks: list[str], agent: str, path: Path, home: Home) -> Path:
    """Gives the file that got it, which is a new one if `path` does not end in a list to add to."""
    entry = "".join(f"# {' '.join(each.split())}\n" for each in remarks) + as_yaml([case])
    if path.exists() and _append(entry, path, home.inside(path)):
        return path
    path = next(each for each in map(path.with_stem, numbered(path.stem)) if not each.exists())
    text = f"{as_yaml({'version': VERSION, 'agent': agent})}cases:\n{_indented(entry, '  ')}"
    if byte_size(text) > MAX_USER_FILE_BYTES:
        raise UsageError("The run's task and changes come to over 1 MB, which is too much for a case file.")
    read_suite(text, path)
    replace_file(home.inside(path), text.encode())
    return path


def _append(entry: str, path: Path, real: Path) -> bool:
    before, data = load_suite(path), real.read_bytes()
    if not (item := re.search(r"(?m)^cases *:.*\n(?:\s*#.*\n|\s*\n)*+( *)-\s", read_user_file(path))):
        return False
    old = data.decode(encoding := encoding_of(data))
    addition = ("" if old.endswith(("\n", "\r")) else "\n") + _indented(entry, item[1])
    new = (old + addition.replace("\n", "\r\n" if "\r\n" in old else "\n")).encode(encoding)
    try:
        if len(new) > MAX_USER_FILE_BYTES or read_suite(decode(new), path).cases[:-1] != before.cases:
            return False
    except UsageError:
        return False
    rewrite_file(real, data, new)
    return True


def _indented(text: str, margin: str) -> str:
    return textwrap.indent(text, margin, lambda line: line != "\n")
