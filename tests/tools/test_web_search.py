import pytest
from aiohttp.web import Response, json_response

from depute.core.model import WebQuery
from depute.core.settings import SearchSettings
from depute.workspace.web import Web

KEYS = {"BRAVE_API_KEY": "brave-key", "TAVILY_API_KEY": "tavily-key\n"}
URLS = ["https://a.test/1", "https://docs.a.test/guide/2", "https://nota.test/3", "https://b.test/a.test"]


@pytest.fixture
def service(serve, online):
    async def start(name, answer, path="", environ=KEYS):
        site = await serve(answer)
        return online(
            search=SearchSettings(service=name, base_url=site.url + path), environ=environ
        ), site.seen

    return start


def listing(urls):
    return lambda _: json_response({"results": [{"url": url, "title": None} for url in urls]})


@pytest.mark.parametrize("path", ["", "/res/v1/", "/res/v1/web/search"])
async def test_brave(service, path):
    found = {"title": "A &amp; B", "url": URLS[0], "description": "Use <strong>List</strong>&lt;T&gt;\nhere"}
    hands, seen = await service("brave", lambda _: json_response({"web": {"results": [found]}}), path)
    text = await hands.text("WebSearch", query="a&b é", allowed_domains=["https://A.test/", "*.b.test"])
    assert text == "A & B\nhttps://a.test/1\nUse List<T> here"
    assert (seen[0].path, seen[0].headers["X-Subscription-Token"]) == ("/res/v1/web/search", "brave-key")
    assert seen[0].query["q"] == "a&b é site:a.test OR site:b.test"


async def test_tavily(service):
    found = {"title": "T", "url": URLS[0], "content": "x" * 5000, "score": 0.9}
    hands, seen = await service("tavily", lambda _: json_response({"results": [found]}))
    assert (
        await hands.text("WebSearch", query="q", blocked_domains=["b.test"])
        == f"T\n{URLS[0]}\n{'x' * 300}..."
    )
    assert (seen[0].method, seen[0].path) == ("POST", "/search")
    assert seen[0].headers["Authorization"] == "Bearer tavily-key"
    assert (await seen[0].json()).items() >= {"query": "q", "exclude_domains": ["b.test"]}.items()


@pytest.mark.parametrize(
    ("domains", "kept"),
    [
        ({}, [0, 1, 2, 3]),
        ({"allowed_domains": ["a.test"]}, [0, 1]),
        ({"allowed_domains": ["docs.a.test/guide"]}, [1]),
        ({"blocked_domains": ["A.test."]}, [2, 3]),
    ],
)
async def test_domains_are_enforced_whatever_searxng_returns(service, domains, kept):
    hands, seen = await service("searxng", listing([*URLS, URLS[0], "javascript:a.test"]), "/searx")
    assert (await hands.text("WebSearch", query="q", **domains)).split() == [URLS[index] for index in kept]
    assert (seen[0].path, seen[0].query["format"]) == ("/searx/search", "json")
    assert "Authorization" not in seen[0].headers


async def test_a_block_in_unicode_holds_for_a_result_in_punycode(service):
    hands, _ = await service("searxng", listing(["https://xn--bcher-kva.test/", URLS[0]]), "/searx")
    assert await hands.text("WebSearch", query="q", blocked_domains=["Bücher.test"]) == URLS[0]


@pytest.mark.parametrize(
    ("name", "answer", "said"),
    [
        ("brave", {"text": '{"type": "search"}'}, "No results."),
        ("brave", {"status": 422}, "The key in BRAVE_API_KEY may be wrong."),
        ("brave", {"status": 302, "headers": {"location": "/elsewhere"}}, "brave answered HTTP 302."),
        ("tavily", {"status": 429, "headers": {"retry-after": "3600"}}, "quota is used up."),
        ("searxng", {"status": 403}, "must list json under search.formats."),
        ("searxng", {"text": "<html>"}, "Check search.base_url."),
        ("searxng", {"text": '{"results": [], "unresponsive_engines": [["a", "b"]]}'}, "did not answer."),
    ],
)
async def test_an_answer_without_results_says_why(service, name, answer, said):
    hands, seen = await service(name, lambda _: Response(**answer))
    assert (await hands.text("WebSearch", query="q")).endswith(said)
    assert len(seen) == 1


async def test_a_rate_limit_is_waited_out(service):
    answers = [Response(status=429, headers={"retry-after": "0"}), listing(URLS[:1])(None)]
    hands, _ = await service("searxng", lambda _: answers.pop(0))
    assert await hands.text("WebSearch", query="q") == URLS[0]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"query": " "}, "$.query"),
        ({"query": "q" * 401}, "longer than 400"),
        ({"query": "q", "allowed_domains": ["a.test"], "blocked_domains": ["b.test"]}, "not both"),
        ({"query": "q", "allowed_domains": ["a.test OR b.test"]}, "is not a domain"),
        ({"query": "q"}, "BRAVE_API_KEY does not hold one"),
    ],
)
async def test_a_search_that_cannot_work_sends_nothing(service, arguments, complaint):
    hands, seen = await service("brave", listing(URLS), environ={"BRAVE_API_KEY": "a\nb"})
    assert complaint in await hands.text("WebSearch", **arguments)
    assert not seen


async def test_the_provider_searches_200_times_for_all_agents_together(online):
    asked = []

    async def ask(query):
        asked.append(query)
        return "found"

    agents = [online(ask_provider=ask), online(ask_provider=ask)]
    texts = [
        await agents[turn % 2].text("WebSearch", query="q", blocked_domains=["a.test"]) for turn in range(201)
    ]
    assert texts == ["found"] * 200 + ["this run has made its 200 searches"]
    assert asked == [WebQuery("q", (), ("a.test",))] * 200


def test_the_key_is_named_so_that_it_can_be_hidden():
    services = [
        None,
        {"service": "searxng"},
        {"service": "tavily"},
        {"service": "brave", "key_variable": "K"},
    ]
    named = [Web({}, each and SearchSettings(**each)).key_variables for each in services]
    assert named == [set(), set(), {"TAVILY_API_KEY"}, {"K"}]
