"""Taking secrets out of text that people pass on: the debug log, and spans.

It hides more than is hidden from a model, since nothing has to work with this text afterwards.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import quote, unquote

from depute.core.withholding import withheld_values
from depute.workspace.sandbox.environment import looks_secret

HIDDEN = "[hidden]"

# A shorter value, such as "true" or a local server's stand-in for a key, turns up in text by chance.
_SHORTEST = 8
_LOGIN = r"://([^/\s]+)@"
# Each has one group, which is the secret. They stay text, so that only a use pays for compiling them.
_SHAPES = (
    r"(?s)-----BEGIN[A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|\Z)",
    _LOGIN,
    r"(?i)[?&](?:key|sig|signature|code|auth|x-amz-signature|x-amz-credential)=([^\s&#\"'\\]+)",
    r"(?i)(?:\bbearer|authorization[\\\"']{0,2}[:=] ?[\\\"']{0,2}(?:basic|token))(?: |%20)([\w.~+/=-]{8,})",
    r"(?i)(?:passw(?:or)?d|secret|token|(?:api|access|account|private)[-_]?key)"
    r"[\\\"']{0,2}(?:=|: ?)[\\\"']{0,2}([^\s&\"'\\]{4,})",
    r"(?:(?<![\w-])|(?<=\\[nt]))((?:sk-|sk_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|pypi-|AIza)"
    r"[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.eyJ[\w.-]+)",
)

_known: set[str] = set()


def remember(environ: Mapping[str, str], key_variables: Collection[str] = ()) -> None:
    """From now on, `redact` hides these variables, and any other that looks like a secret."""
    for name, value in environ.items():
        if name in key_variables or looks_secret(name, re.sub(_LOGIN, "://", value)):
            _known.update(_spellings(name, value))
        for login in re.findall(_LOGIN, value):  # The rest of an address is what a reader needs to see.
            _known.update(_spellings("", login.split(":", 1)[-1]))


def redact(text: str) -> str:
    withheld = (each for value in withheld_values() for each in _spellings("", value))
    present = [each for each in (*_known.copy(), *withheld) if each in text]
    for secret in sorted(present, key=len, reverse=True):  # One may hold another.
        text = text.replace(secret, HIDDEN)
    for shape in _SHAPES:
        text = re.sub(shape, _without_group, text)
    return text


def _without_group(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start(1)] + HIDDEN + match.string[match.end(1) : match.end()]


def _spellings(name: str, value: str) -> Iterator[str]:
    """The value and the parts of it that are secrets by themselves, as programs print them."""
    parts = [value, *value.splitlines()]
    if name.endswith("_HEADERS"):
        headers = re.split(r"[,\n]", value)
        parts += [
            unquote(re.split("[=:]", each, maxsplit=1)[-1]).strip().rpartition(" ")[2] for each in headers
        ]
    for part in (part for each in parts if len(part := each.strip()) >= _SHORTEST):
        yield from (part, json.dumps(part)[1:-1], repr(part)[1:-1], quote(part, safe="", errors="replace"))
