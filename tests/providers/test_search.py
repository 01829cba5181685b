import pytest
from anthropic.types import WebSearchTool20250305Param
from openai.types.responses import WebSearchToolParam

from depute.core.errors import ModelError
from depute.core.model import Usage, WebQuery
from tests.support.clients import ask, opened, providers, speaking
from tests.support.servers import Fail, ModelServer, Say

FOUND = {"https://docs.one.test/a": "First\npage\x1b[2J", "https://two.test/b": "Second"}
SEARCHED = Say("See https://made-up.test.", found=FOUND, usage=Usage(9000, 50))
both = pytest.mark.parametrize("protocol", ["anthropic", "responses"])


async def search(protocol, *script, **domains):
    with ModelServer(script) as server:
        async with speaking(protocol, server.url) as model:
            reply = await ask(model, tools=(), may_call_tools=False, search=WebQuery("pages", **domains))
    return reply, server.requests[-1].body


@both
async def test_results_come_from_the_provider_and_the_summary_follows(protocol):
    reply, body = await search(protocol, SEARCHED)
    first, second, *rest = reply.text.splitlines()
    assert first.startswith("- First page")
    assert first.endswith(": https://docs.one.test/a")
    assert "\x1b" not in first
    assert [second, *rest] == ["- Second: https://two.test/b", "", "Summary:", SEARCHED.text]
    assert reply.usage == SEARCHED.usage
    assert body.get("max_tool_calls", body["tools"][0].get("max_uses")) == 1
    assert body.get("tool_choice") in (None, "required")


@both
@pytest.mark.parametrize(
    "domains", [{"allowed_domains": ("two.test", "ne.test")}, {"blocked_domains": ("One.test",)}]
)
async def test_domain_lists_are_sent_where_they_can_be_and_hold_anyway(protocol, domains):
    reply, body = await search(protocol, SEARCHED, **domains)
    assert reply.text == "- Second: https://two.test/b"
    [tool], [(name, listed)] = body["tools"], domains.items()
    official = WebSearchTool20250305Param if protocol == "anthropic" else WebSearchToolParam
    assert tool.keys() <= official.__annotations__.keys()
    if (protocol, name) != ("responses", "blocked_domains"):
        assert tool.get("filters", tool)[name] == list(listed)


@pytest.mark.parametrize(
    ("domain", "url"),
    [
        ("bücher.test", "https://www.xn--bcher-kva.test/a"),
        ("xn--bcher-kva.test", "https://BÜCHER.test./a"),
        ("faß.test", "https://xn--fa-hia.test/a"),
        ("one.test/bücher", "https://one.test/b%C3%BCcher/a"),
    ],
)
async def test_a_domain_holds_however_it_is_spelt(domain, url):
    found = Say("", found={url: "", "https://fass.test/": ""})
    blocked, _ = await search("anthropic", found, blocked_domains=(domain,))
    allowed, _ = await search("anthropic", found, allowed_domains=(domain,))
    assert (blocked.text, allowed.text) == ("- https://fass.test/", f"- {url}")


@both
async def test_finding_nothing_is_no_failure(protocol):
    reply, _ = await search(protocol, Say("I recall a page.", found={}))
    assert reply.text == "No results."


@pytest.mark.parametrize(
    ("protocol", "say", "message"),
    [
        ("anthropic", Say("Sorry.", found="too_many_requests"), "too_many_requests"),
        ("responses", Say("Sorry.", found="broken"), "status is failed"),
        ("anthropic", Say("From memory."), "without searching"),
        ("responses", Say("From memory."), "without searching"),
    ],
)
async def test_a_failed_search_is_an_error(protocol, say, message):
    with pytest.raises(ModelError, match=message):
        await search(protocol, say)


async def test_citations_give_titles_where_a_model_lists_only_sources():
    reply, _ = await search("responses", Fail(400, "Unsupported value: web_search_call.results"), SEARCHED)
    assert reply.text.startswith("- First page")
    assert reply.text.splitlines()[1:3] == ["- https://two.test/b", ""]


async def test_vertex_is_asked_for_its_search():
    with ModelServer([SEARCHED]) as server:
        async with opened("vertex", server.environ("vertex")) as model:
            assert "Second" in (await ask(model, tools=(), search=WebQuery("pages"))).text
    assert "web-search" in server.requests[0].headers["anthropic-beta"]


@pytest.mark.parametrize(
    ("name", "environ", "has_one"),
    [
        *((name, {}, True) for name in ("sonnet", "openai", "vertex", "foundry")),
        *((name, {}, False) for name in ("bedrock", "gemini", "openrouter", "ollama:m", "local")),
        ("sonnet", {"ANTHROPIC_BASE_URL": "https://gateway.test"}, True),
        ("openai", {"OPENAI_BASE_URL": "https://api.openai.com"}, True),
        ("openai", {"OPENAI_BASE_URL": "https://gateway.test"}, False),
        ("openai", {"OPENAI_BASE_URL": "ftp://box"}, False),
    ],
)
def test_who_has_a_search(name, environ, has_one):
    registry = providers(environ)
    assert (registry.search_terms(registry.main(name)) is not None) == has_one
