"""Finding secrets in text: those that are known, however they are spelt, and others by their shape."""

import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

HIDDEN = "[hidden]"

SHORTEST_SECRET = 8
"""A shorter value, such as "true" or a local server's stand-in for a key, turns up in text by chance."""

PASSWORD_IN_ADDRESS = r"://[^/\s:@]*:([^/\s]+)@"

# Unlike a long name, a token soon has a capital or a digit.
_RANDOM = r"(?=[a-z_-]{0,40}[A-Z\d])[\w-]{20,}"
_TOKENS = {
    **dict.fromkeys(("sk-", "sk_live_", "AIza", "github_pat_", "glpat-", "pypi-"), _RANDOM),
    **dict.fromkeys(("hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z\d]{20}[\w-]*"),
    **dict.fromkeys(("ABSK", "bedrock-api-key-"), r"[A-Za-z\d+/=]{100,}"),
    **dict.fromkeys(("AKIA", "ASIA"), r"[A-Z\d]{16}"),
    "xox": r"[a-z]-[\w-]{20,}",
    "eyJ": r"[\w-]{8,1000}+\.eyJ[\w.-]+",
}
# Each is under words that it must hold, so most text costs no search, and most shapes are never compiled.
_CREDENTIALS = {
    "PRIVATE KEY-----": r"(?s)-----BEGIN[A-Z ]*PRIVATE KEY-----(?![\"'`])(.+?)(?:-----END|\Z)",
    "://": PASSWORD_IN_ADDRESS,
    **{start: rf"(?:(?<![A-Za-z\d])|(?<=\\[nt]))({start}{rest})" for start, rest in _TOKENS.items()},
}


def spellings(secret: str) -> Iterator[str]:
    """As programs print it. One of several lines may be printed by itself."""
    lines = (line for each in secret.splitlines() if len(line := each.strip()) >= SHORTEST_SECRET)
    for part in {secret, *lines}:
        for in_json in (json.dumps(part)[1:-1], json.dumps(part, ensure_ascii=False)[1:-1]):
            yield from (in_json, in_json.replace("/", "\\/"))
        yield from (part, repr(part)[1:-1], quote(part, safe="", errors="replace"), unquote(part))


def hide_each(text: str, secrets: Iterable[str]) -> str:
    present = [each for each in secrets if each and each in text]
    for secret in sorted(present, key=len, reverse=True):  # One may hold another.
        text = text.replace(secret, HIDDEN)
    return text


def hide_credentials(text: str) -> str:
    """Hides only what can hardly be anything else, so source code stays readable."""
    for sign, shape in _CREDENTIALS.items():
        if sign in text:
            text = hide_shape(text, shape)
    return text


def hide_shape(text: str, shape: str) -> str:
    """`shape` has one group, which is the secret."""

    def without_group(match: re.Match[str]) -> str:
        return text[match.start() : match.start(1)] + HIDDEN + text[match.end(1) : match.end()]

    return re.sub(shape, without_group, text)
