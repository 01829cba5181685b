"""Holding search results to a query's lists of domains."""

from unicodedata import normalize
from urllib.parse import unquote, urlsplit

from depute.core.model import WebQuery


def is_wanted(url: str, query: WebQuery) -> bool:
    """A domain takes in its subdomains, and a path after it narrows it to that folder."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    host, path = _in_ascii(parts.hostname or ""), unquote(parts.path)

    def is_under(domain: str) -> bool:
        name, slash, folder = domain.rstrip("/").partition("/")
        on_host = f".{host}".endswith(f".{_in_ascii(name)}")
        return on_host and f"{path}/".startswith(f"{slash}{unquote(folder)}/")

    allowed = not query.allowed_domains or any(map(is_under, query.allowed_domains))
    return allowed and not any(map(is_under, query.blocked_domains))


def _in_ascii(host: str) -> str:
    """Python's `idna` codec follows the older standard, which turns a sharp s into another site's name."""
    labels = normalize("NFKC", host).lower().replace("\N{IDEOGRAPHIC FULL STOP}", ".").rstrip(".").split(".")
    return ".".join(each if each.isascii() else f"xn--{each.encode('punycode').decode()}" for each in labels)
