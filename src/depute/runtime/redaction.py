"""Taking secrets out of text that people pass on: the debug log, and spans.

It hides more than is hidden from a model, since nothing has to work with this text afterwards.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import unquote

from depute.core.hiding import SHORTEST_SECRET, hide_credentials, hide_each, hide_shape, spellings
from depute.core.withholding import withheld_values
from depute.workspace.sandbox.environment import looks_secret

_LOGIN = r"://([^/\s]+)@"
# Places where a secret is likely. They stay text, so that only a use pays for compiling them.
_SUSPECTS = (
    _LOGIN,
    r"(?i)[?&](?:key|sig|signature|code|auth|x-amz-signature|x-amz-credential)=([^\s&#\"'\\]+)",
    r"(?i)(?:\bbearer|authorization[\\\"']{0,2}[:=] ?[\\\"']{0,2}(?:basic|token))(?: |%20)([\w.~+/=-]{8,})",
    r"(?i)(?:passw(?:or)?d|secret|token|(?:api|access|account|private)[-_]?key)"
    r"[\\\"']{0,2}(?:=|: ?)[\\\"']{0,2}([^\s&\"'\\]{4,})",
)

_known: set[str] = set()


def remember(environ: Mapping[str, str], key_variables: Collection[str] = ()) -> None:
    """From now on, `redact` hides the secrets in these variables."""
    _known.update(secrets_in(environ, key_variables))


def redact(text: str) -> str:
    withheld = (each for value in withheld_values() for each in _parts("", value))
    text = hide_credentials(hide_each(text, (*_known.copy(), *withheld)))
    for shape in _SUSPECTS:
        text = hide_shape(text, shape)
    return text


def secrets_in(environ: Mapping[str, str], key_variables: Collection[str]) -> Iterator[str]:
    """Each spelling of the values of `key_variables`, and of any other that looks like a secret."""
    for name, value in environ.items():
        if name in key_variables or looks_secret(name, re.sub(_LOGIN, "://", value)):
            yield from _parts(name, value)
        for login in re.findall(_LOGIN, value):  # The rest of an address is what a reader needs to see.
            yield from _parts("", login.split(":", 1)[-1])


def _parts(name: str, value: str) -> Iterator[str]:
    """The value and the parts of it that are secrets by themselves, as programs print them."""
    headers = re.split(r"[,\n]", value) if name.endswith("_HEADERS") else []
    tokens = (unquote(re.split("[=:]", each, maxsplit=1)[-1]).strip().rpartition(" ")[2] for each in headers)
    for part in map(str.strip, (value, *tokens)):
        if len(part) >= SHORTEST_SECRET:
            yield from spellings(part)
