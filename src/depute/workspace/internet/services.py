"""The search services that settings can name."""

import asyncio
import html
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from depute.core.domains import is_wanted
from depute.core.errors import ToolError
from depute.core.model import WebQuery
from depute.core.settings import SearchSettings
from depute.workspace.internet.addresses import Target, addresses_of, parse_url

if TYPE_CHECKING:
    from depute.workspace.internet.client import Client, Response

MAX_RESULTS = 10
MAX_SNIPPET_CHARS = 300

_ATTEMPTS = 4
_LONGEST_WAIT = 10
_LONGEST_QUERY = 400
_MARKUP = re.compile(r"</?(?:strong|b|em)>")


class _Service(Struct, frozen=True):
    base_url: str | None
    route: str
    key_variable: str | None


_SERVICES = {
    "brave": _Service("https://api.search.brave.com", "/res/v1/web/search", "BRAVE_API_KEY"),
    "searxng": _Service(None, "/search", None),
    "tavily": _Service("https://api.tavily.com", "/search", "TAVILY_API_KEY"),
}


class _Result(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    description: str | None = None


class _Answer(Struct):
    results: list[_Result] = []
    web: "_Answer | None" = None
    """Where Brave puts them."""
    unresponsive_engines: list[Any] = []


def key_variable(settings: SearchSettings) -> str | None:
    return settings.key_variable or _SERVICES[settings.service].key_variable


async def search(
    client: "Client", settings: SearchSettings, environ: Mapping[str, str], query: WebQuery
) -> str:
    target, headers, body = _request(settings, _key(settings, environ), query)
    addresses = await addresses_of(target.host)
    for attempt in range(1, _ATTEMPTS + 1):
        response = await client.send(target, addresses, headers | {"accept": "application/json"}, body)
        asked = response.headers.get("retry-after", "")
        wait = int(asked) if re.fullmatch("[0-9]{1,9}", asked) else attempt
        if response.status not in (429, 502, 503, 504) or attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
            break
        await asyncio.sleep(wait)
    return await asyncio.to_thread(lambda: _listed(_results(response, settings), query))


def _key(settings: SearchSettings, environ: Mapping[str, str]) -> str | None:
    if not (variable := key_variable(settings)):
        return None
    key = environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ToolError(f"Searching with {settings.service} needs a key, and {variable} does not hold one.")
    return key


def _request(
    settings: SearchSettings, key: str | None, query: WebQuery
) -> tuple[Target, dict[str, str], Any]:
    target = _endpoint(settings)
    headers = {"authorization": f"Bearer {key}"} if key else {}
    parameters = {"q": _with_operators(query)}
    match settings.service:
        case "tavily":
            domains = {"include_domains": query.allowed_domains, "exclude_domains": query.blocked_domains}
            return target, headers, {"query": query.text, "max_results": MAX_RESULTS, **domains}
        case "brave":
            headers = {"x-subscription-token": key or ""}
            parameters["count"] = "20"
        case "searxng":
            parameters["format"] = "json"
    return replace(target, path=f"{target.path}?{urlencode(parameters)}"), headers, None


def _endpoint(settings: SearchSettings) -> Target:
    service = _SERVICES[settings.service]
    try:
        base = parse_url(settings.base_url or service.base_url or "")
    except ToolError as error:
        raise ToolError(
            f"Searching with {settings.service} needs search.base_url in settings. {error}"
        ) from None
    # People write a server's root, its versioned base or the whole route.
    root = re.sub(r"(/res/v1(/web)?)?(/search)?/*(\?.*)?$", "", base.path, count=1)
    return replace(base, path=root + service.route)


def _with_operators(query: WebQuery) -> str:
    """These only improve the results. `_listed` enforces the domains."""
    allowed = " OR ".join(f"site:{domain}" for domain in query.allowed_domains)
    blocked = (f"-site:{domain}" for domain in query.blocked_domains)
    text = " ".join(filter(None, (query.text, allowed, *blocked)))
    return text if len(text) <= _LONGEST_QUERY else query.text


def _results(response: "Response", settings: SearchSettings) -> list[_Result]:
    if response.status != 200:
        advice = ""
        if response.status == 403 and settings.service == "searxng":
            advice = " Its settings.yml must list json under search.formats."
        elif response.status in (401, 403, 422) and (variable := key_variable(settings)):
            advice = f" The key in {variable} may be wrong."
        elif response.status in (402, 429, 432, 433):
            advice = " Its rate limit or quota is used up."
        raise ToolError(f"{settings.service} answered HTTP {response.status}.{advice}")
    try:
        answer = msgspec.json.decode(response.body, type=_Answer)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise ToolError(f"The answer is not what {settings.service} gives. Check search.base_url.") from None
    if answer.unresponsive_engines and not answer.results:
        raise ToolError("searxng found nothing, and some of its engines did not answer.")
    return (answer.web or answer).results


def _listed(results: list[_Result], query: WebQuery) -> str:
    entries: dict[str, str] = {}
    for result in results:
        url = result.url or ""
        if len(entries) < MAX_RESULTS and _can_be_fetched(url) and is_wanted(url, query):
            lines = (_one_line(result.title), url, _one_line(result.description or result.content))
            entries.setdefault(url, "\n".join(filter(None, lines)))
    return "\n\n".join(entries.values()) or "No results."


def _can_be_fetched(url: str) -> bool:
    try:
        parse_url(url)
    except ToolError:
        return False
    return True


def _one_line(text: str | None) -> str:
    line = " ".join(html.unescape(_MARKUP.sub("", (text or "")[: MAX_SNIPPET_CHARS * 10])).split())
    return line if len(line) <= MAX_SNIPPET_CHARS else f"{line[:MAX_SNIPPET_CHARS]}..."
