"""The parts that need no repository."""

import json
import os
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from depute import UsageError
from depute.core.errors import GitHubError
from depute.github import actions, inputs
from depute.github.client import connect
from depute.github.drafting import MAX_BODY, MAX_INLINE, Note, Post, draft, inert_within, laid_out
from depute.github.marks import key_of, keys_in, keys_of_line, marked
from depute.github.pulls import File, Remark
from depute.github.site import Site, take_token
from depute.github.target import Target
from tests.github.support import commands_in
from tests.support.github import REPOSITORY, TOKEN, Answer, GitHub, primary_limit, refusal, secondary_limit
from tests.support.servers import set_environ

TARGET = Target(
    site=Site("https://api.github.com", REPOSITORY), number=7, head="a", merge_base="b", folder=""
)
COMMENTS = f"repos/{REPOSITORY}/pulls/7/comments"
PATCH = "@@ -1,2 +1,2 @@\n one\n-two\n+2\n@@ -9 +9,2 @@\n nine\n+ten\n\\ No newline at end of file"


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/acme/shop",
        "https://user:secret@github.com/acme/shop.git/",
        "git@github.com:acme/shop.git",
        "ssh://git@ssh.github.com:443/acme/shop.git",
    ],
)
def test_the_repository_is_found_by_a_remote_and_upstream_comes_first(remote):
    remotes = {"origin": "git@github.com:fork/shop.git", "upstream": remote}
    site = Site.find(remotes)
    assert (site.repository, site.address_among(remotes)) == (REPOSITORY, remote)


def test_a_remote_on_another_host_is_not_taken_for_github():
    with pytest.raises(UsageError, match="GITHUB_API_URL"):
        Site.find({"origin": "git@git.example.com:acme/shop.git"})


@pytest.mark.parametrize(
    ("api", "server"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.example.com/api/v3", "https://api.example.com"),
    ],
)
def test_the_server_follows_from_the_api(api, server):
    assert Site(api, REPOSITORY).address_among({}) == f"{server}/{REPOSITORY}.git"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_API_URL", "http://example.com/api/v3"),
        ("GITHUB_API_URL", "api.github.com"),
        ("GITHUB_REPOSITORY", "shop"),
        ("GITHUB_REPOSITORY", "acme/.."),
        ("GITHUB_REPOSITORY", "../user"),
    ],
)
def test_a_wrong_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name):
        Site.find({"origin": "git@github.com:acme/shop.git"})


def test_the_token_leaves_the_environment_under_every_name(monkeypatch):
    set_environ(monkeypatch, {"GITHUB_TOKEN": "other", "GH_TOKEN": f"{TOKEN}\n", "URL": f"x:{TOKEN}@y"})
    assert take_token() == take_token() == TOKEN
    assert not {"GITHUB_TOKEN", "GH_TOKEN", "URL"} & os.environ.keys()


async def comments_of(hub):
    async with connect(Site(hub.api, REPOSITORY)) as client:
        return [each.body for each in await client.every(COMMENTS, Remark)]


async def test_every_page_is_read_through_limits_and_failures(hub):
    hub.comments += [{"body": str(number)} for number in range(250)]
    hub.faults += [
        ("GET", each) for each in (primary_limit(), secondary_limit(), refusal(502, "Bad Gateway"))
    ]
    assert await comments_of(hub) == list(map(str, range(250)))


async def test_a_long_limit_is_not_waited_for(hub):
    hub.faults.append(("GET", primary_limit(1800)))
    with pytest.raises(GitHubError, match=r"rate limit exceeded\. Try again in 30 min"):
        await comments_of(hub)


async def test_a_renamed_repository_is_followed(hub):
    hub.comments.append({"body": "Here."})
    hub.faults.append(("GET", Answer(301, {}, {"Location": f"{hub.api}/{COMMENTS}"})))
    assert await comments_of(hub) == ["Here."]


@pytest.mark.parametrize(
    ("status", "header", "form"), [(302, "Location", "{}"), (200, "Link", '<{}>; rel="next"')]
)
async def test_the_token_follows_no_pointer_to_another_host(hub, tmp_path, status, header, form):
    with GitHub(tmp_path) as other:
        hub.faults.append(("GET", Answer(status, [], {header: form.format(f"{other.api}/{COMMENTS}")})))
        with pytest.raises(GitHubError, match="only to GITHUB_API_URL"):
            await comments_of(hub)
    assert other.requests == []


async def test_a_stored_run_does_not_send_the_token_to_another_api(hub):
    with pytest.raises(UsageError, match="Set that again"):
        await connect(Site(f"{hub.url}/other", REPOSITORY)).__aenter__()


@pytest.mark.parametrize(
    ("side", "first", "last", "is_taken"),
    [
        ("new", 1, 2, True),
        ("old", 2, 2, True),
        ("new", 10, 10, True),
        ("new", 2, 9, False),
        ("new", 11, 11, False),
    ],
)
def test_lines_are_checked_against_the_patch(side, first, last, is_taken):
    assert File("a", patch=PATCH).takes(side, first, last) is is_taken


def keys(lines, number):
    return set(keys_of_line("a", lines, Counter(lines), number))


LINES = st.lists(st.sampled_from([b"a", b"b", b"}", b""]), max_size=8)


@given(LINES, LINES, LINES)
def test_a_line_is_known_again_after_lines_are_added_above(added, above, below):
    before = [*above, b"}", *below]
    assert keys(before, len(above) + 1) & keys([*added, *before], len(added) + len(above) + 1)


def test_twin_lines_are_told_apart():
    lines = [b"def a():", b"return None", b"def b():", b"return None"]
    assert keys(lines, 2).isdisjoint(keys(lines, 4))


def test_only_the_start_of_a_comment_holds_keys():
    forged = marked(["a" * 12], "")
    assert keys_in(marked(["b" * 12], forged)) == ["b" * 12]
    assert keys_in(f"> {forged}") == keys_in(inert_within(f"```\n{forged}\n```")) == []


def test_an_answer_keeps_its_headings_lists_and_bold_and_its_code_as_it_is():
    text = "## Found\n- **High**: `\\*\\*` in [a](b)\n1. Ask @a\n```\n\\- x\n```"
    assert laid_out(text).split("\n\n") == [
        "## Found",
        "- **High**: `\\*\\*` in \\[a\\](b)",
        "1. Ask `@a`",
        "```\n\\- x\n```",
    ]


PARSER = MarkdownIt()
MARKUP = ["- ", "* ", "1. ", "# ", "**", "*", "`", "```", "\\", "\n", " ", "@a", "![a](b)", "<img>", "~~~"]


@given(st.lists(st.sampled_from(MARKUP)).map("".join))
def test_layout_lets_nothing_mention_link_or_load(text):
    blocks = PARSER.parse(f"{laid_out(text)}\n\nEnd")
    tokens = [*blocks, *(child for each in blocks for child in each.children or ())]
    assert {each.type for each in tokens}.isdisjoint({"link_open", "image", "html_inline", "html_block"})
    assert not any("@" in each.content for each in tokens if each.type == "text")
    assert tokens[-1].content == "End"


def test_a_huge_review_keeps_to_the_limits_and_says_what_it_left_out():
    notes = [Note(path="a", line=2, text="x" * 11_000, keys=(f"{number:012}",)) for number in range(60)]
    post = Post(opening=inert_within("@a " * 7000), notes=notes, key="f" * 12)
    request = draft(post, notes, {"a": File("a", patch=PATCH)}, TARGET)
    assert len(request["comments"]) == MAX_INLINE
    assert all(len(each["body"]) <= MAX_BODY for each in (request, *request["comments"]))
    in_body = len(keys_in(request["body"])) - 1
    assert f"no room for {10 - in_body} more" in request["body"]


@given(st.lists(st.sampled_from([":", "::", "#", "##[", "[", " ", "\t", "\xa0", "\n", "error"])).map("".join))
def test_no_text_is_a_workflow_command_and_json_keeps_its_value(text):
    assert commands_in(actions.defused(text)) == []
    assert json.loads(actions.defused(json.dumps(text))) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("event", "number"),
    [
        ({"pull_request": {"number": 7}}, 7),
        ({"issue": {"number": 7, "pull_request": {}}}, 7),
        ({"issue": {}}, None),
    ],
)
def test_the_event_names_the_pull_request(tmp_path, monkeypatch, encoding, event, number):
    (path := tmp_path / "event.json").write_text(json.dumps(event), encoding)
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(path))
    assert actions.read_event().pull == number


def take(monkeypatch, **given):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    monkeypatch.setenv(inputs.VARIABLE, json.dumps(given))
    return inputs.Inputs.take()


def test_arguments_are_split_as_people_write_them(monkeypatch):
    written = '# Keep it cheap\r\n--model haiku \\\r\n  --append-system-prompt "See #3, $HOME"\r\n'
    taken = take(monkeypatch, claude_args=written, settings="{}", track_progress="", pr="7", post="False")
    assert taken.arguments() == [
        "--model",
        "haiku",
        "--append-system-prompt",
        "See #3, $HOME",
        "--settings",
        "{}",
    ]
    assert (taken.pr, taken.post) == (7, False)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"track_progress": "true"}, "track_progress is not supported"),
        ({"claude_code_oauth_token": "x"}, "subscriptions"),
        ({"promt": "x"}, "Did you mean 'prompt'"),
        ({"post": "maybe"}, "post must be true or false"),
        ({"pr": "-1"}, "pr must be a number"),
        ({"claude_args": "--model 'x"}, "claude_args cannot be read"),
        ({"settings": f'{{"env": {{"T": "{TOKEN}"}}}}'}, "settings holds the GitHub token"),
    ],
)
def test_a_wrong_input_is_named(monkeypatch, given, complaint):
    with pytest.raises(UsageError, match=complaint):
        take(monkeypatch, **given).arguments()


def test_keys_are_those_that_posted_comments_already_carry():
    assert key_of("error:new:caf\u00e9.py", True, [b"x=1"]) == "e82351d67d68"
