import pytest

from depute.core.errors import UsageError
from depute.core.settings import Settings
from depute.providers.endpoint import Key, locate
from depute.providers.known import configured

PROVIDERS = configured(Settings())


def endpoint(name, address, **environ):
    provider = PROVIDERS[name]
    return locate(provider, {provider.url_variable: address, provider.key_variables[-1]: "k", **environ})


@pytest.mark.parametrize(
    ("name", "written", "base"),
    [
        ("anthropic", "", "https://api.anthropic.com/v1"),
        ("anthropic", "https://gw.test/anthropic/", "https://gw.test/anthropic/v1"),
        ("anthropic", ' "https://gw.test/v1/" ', "https://gw.test/v1"),
        ("anthropic", "gw.test/v1/messages", "https://gw.test/v1"),
        ("openai", "localhost:8000", "http://localhost:8000/v1"),
        ("openai", "http://[::1]:8000/", "http://[::1]:8000/v1"),
        ("openai", "https://gw.test/api/v4", "https://gw.test/api/v4"),
        ("openai", "https://gw.test/chat/completions", "https://gw.test"),
        ("openrouter", "http://openrouter.ai", "https://openrouter.ai/api/v1"),
        ("ollama", "", "http://127.0.0.1:11434/v1"),
        ("ollama", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama", ":9", "http://127.0.0.1:9/v1"),
        ("ollama", "box", "http://box:11434/v1"),
        ("ollama", "http://box:9/v1/", "http://box:9/v1"),
        ("ollama", "https://box/llm/api", "https://box/llm/v1"),
    ],
)
def test_addresses_as_people_write_them(name, written, base):
    assert endpoint(name, written).base == base


@pytest.mark.parametrize("written", ["ftp://box", "http://", "http://box:port", "http://[", "a b"])
def test_an_unusable_address_names_its_variable(written):
    with pytest.raises(UsageError, match="OPENAI_BASE_URL"):
        endpoint("openai", written)


def test_openai_speaks_responses_only_to_itself():
    assert endpoint("openai", "https://API.openai.com/v1/").protocol == "responses"
    assert endpoint("openai", "https://api.openai.com.test/v1").protocol == "chat"


def test_a_password_and_a_query_are_sent_but_not_shown():
    found = endpoint("openai", "https://me:p%40ss@gw.test/v1?version=1", OPENAI_API_KEY="")
    assert found.base == "https://gw.test/v1"
    assert found.url("/responses") == "https://gw.test/v1/responses?version=1"
    assert found.headers() == {"authorization": "Basic bWU6cEBzcw=="}


def test_a_key_is_needed_at_the_official_address_alone():
    assert endpoint("anthropic", "localhost:1", ANTHROPIC_API_KEY="").key is None
    with pytest.raises(UsageError, match="Set ANTHROPIC_API_KEY"):
        endpoint("anthropic", "", ANTHROPIC_API_KEY="")


def test_a_key_with_a_line_break_inside_is_refused_unseen():
    with pytest.raises(UsageError, match="OPENAI_API_KEY") as caught:
        endpoint("openai", "", OPENAI_API_KEY="secret\nsecret")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("address", "environ", "proxy"),
    [
        ("https://gw.test", {"HTTPS_PROXY": "proxy.test:1"}, "http://proxy.test:1"),
        ("https://gw.test", {"all_proxy": "http://proxy.test"}, "http://proxy.test"),
        ("https://gw.test", {"HTTP_PROXY": "proxy.test:1"}, None),
        ("https://a.gw.test", {"HTTPS_PROXY": "proxy.test:1", "NO_PROXY": "x, .gw.test"}, None),
        ("http://127.0.0.1:9", {"HTTP_PROXY": "proxy.test:1"}, None),
    ],
)
def test_proxy_variables(address, environ, proxy):
    assert endpoint("openai", address, **environ).proxy == proxy


@pytest.mark.parametrize(
    "echo", ["sk-abcdef0123456789", "sk-ab*****6789", "sk-abcdef01", "sk-abcdef012...6789"]
)
def test_a_key_is_hidden_in_any_form(echo):
    key = Key("K", "sk-abcdef0123456789")
    assert key.hide(f"Bad key: '{echo}'. Sorry.") == "Bad key: '[key]'. Sorry."
    assert key.value not in repr(key)
