"""The page in headless Chromium."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest
from playwright.sync_api import expect

import depute
from depute.cli import stored
from depute.core import events
from depute.journal import results
from depute.journal.runs import Run
from depute.journal.steps import StoredStep, save_step
from depute.testing import call
from tests.support import cli
from tests.support.agents import run_script
from tests.support.servers import ModelServer
from tests.support.trees import hand, run_tree
from tests.views.pages import READ, audit, chromium, converse, delay_after, html_of, rewrite

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

HOSTILE = (
    "</script><script>window.broken=1</script><!--<script> <img src=x.png onerror=window.broken=1> "
    "\u202e\u2066\x1b[31m $data ${script} [go](javascript:window.broken=1) ![](x.png) &#x202e; " + "w" * 300
)
NAMES = "#rows .row .name"
CHOSEN = "#detail h2"


def apart(work, *arguments, **options):
    """Playwright keeps an event loop running in this thread."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(work, *arguments, **options).result()


@pytest.fixture
def visit(tmp_path):
    """Opens the page of an ID. The test fails if that logs, throws or loads anything."""
    incidents, path = [], tmp_path / "run.html"
    expect.set_options(timeout=30_000)

    def visit(prefix, fragment="", width=1280, **options):
        path.write_text(html_of(prefix))
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        page.on("console", lambda message: incidents.append(message.text))
        page.on("pageerror", incidents.append)
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or incidents.append(request))
        page.goto(path.as_uri() + fragment)
        return page

    visit.incidents = incidents
    with chromium() as browser:
        yield visit
    assert incidents == []


def unfold_everything(page):
    while page.locator("details:not([open])").count():
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        page.wait_for_function(
            "() => [...document.querySelectorAll('[open]')].every((each) => each.children[1])"
        )


def test_it_shows_the_tree_and_checked_reports_and_filters(visit):
    receipts = apart(audit)
    page = visit("audit", f"#{receipts['reviewer'].id}")
    expect(page.locator(NAMES)).to_have_text(["main", "reviewer", "scout", "hasty"])
    expect(page.locator(CHOSEN)).to_have_text("reviewer")
    expect(page.locator(".prose h4")).to_have_text("Findings")
    expect(page.locator(".cited")).to_have_text(["app.py:1\u2713", "lib/gone.py:9unverified"])
    total = sum(each.cost_usd for each in receipts.values())
    expect(page.locator("#totals .tile", has_text="Cost")).to_contain_text(f"${total:.4f}")

    expect(page.get_by_text("LIMIT = 42")).to_have_count(0)
    page.locator(".step", has_text="Read").first.click()
    expect(page.get_by_text("LIMIT = 42")).to_be_visible()

    page.get_by_role("button", name="partial").click()
    expect(page.locator(NAMES)).to_have_text(["main", "hasty"])
    expect(page.locator("#detail .notice")).to_contain_text("max_turns")
    page.locator(".parent button").click()
    expect(page.locator(NAMES)).to_have_count(4)
    page.get_by_label("Order").select_option("known_usd")
    by_cost = sorted(receipts, key=lambda name: -receipts[name].cost_usd)
    expect(page.locator(NAMES)).to_have_text(by_cost)
    page.get_by_label("Filter agents").fill("nobody")
    expect(page.locator("#count")).to_have_text("0 of 4 agents")


def test_the_keyboard_is_enough(visit):
    apart(audit)
    page = visit("audit")
    page.keyboard.type("/around\n")
    expect(page.locator(NAMES)).to_have_text(["main", "reviewer", "scout"])
    expect(page.locator(CHOSEN)).to_have_text("scout")
    for key, chosen, rows in [("Left", "reviewer", 3), ("Left", "reviewer", 2), ("Up", "main", 2)]:
        page.keyboard.press(f"Arrow{key}")
        expect(page.locator(CHOSEN)).to_have_text(chosen)
        expect(page.locator(NAMES)).to_have_count(rows)
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".task")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.get_by_role("tree")).to_be_focused()
    page.locator(NAMES).first.click()
    expect(page.locator("#detail")).to_be_focused()


def test_each_agent_has_its_colour_in_both_themes(visit):
    apart(audit)
    page = visit("audit", color_scheme="dark")

    def colours():
        return page.locator(NAMES).evaluate_all("(all) => all.map((each) => getComputedStyle(each).color)")

    dark = colours()
    page.get_by_role("button", name="Light").click()
    assert dark[0] == dark[3]
    assert len({*dark, *colours()}) == 6


def test_hostile_text_in_every_field_stays_text_at_phone_width(visit):
    def spoiled(value, name=""):
        if isinstance(value, dict):
            return {key: spoiled(each, key) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [spoiled(each, name) for each in value]
        is_structure = name in (
            "type",
            "status",
            "cause",
            "verdict",
            "kind",
            "role",
            "about",
            "stop",
            "reports",
        )
        return (
            value + HOSTILE if isinstance(value, str) and not (is_structure or name.endswith("id")) else value
        )

    def spoil(history):
        return msgspec.convert(spoiled(msgspec.to_builtins(history)), list[events.StoredEvent])

    calls = [
        READ,
        call("Write", file_path="new", content=""),
        call("Bash", command="false"),
        call("Bash", command="rm x"),
    ]
    parts = {
        "main": [hand("sub", description="A job"), "Done."],
        "sub": [["Hm.", *calls], "app.py:1, no.py:2"],
    }
    rules = {"allowed_tools": ["Bash", "Write"], "disallowed_tools": ["Bash(rm:*)"]}
    reports, _ = apart(run_tree, parts, session_id="bad", **rules)
    for each in reports:
        rewrite(each.journal, spoil)
    result = {"text": HOSTILE, "data": {HOSTILE: HOSTILE}, "error": HOSTILE}
    save_step(Run(Path(reports[0].journal).parent), StoredStep(results.RESULT_KEY, result))
    page = visit("bad", width=360)
    for row in page.locator("#rows .row").all():
        row.click()
        unfold_everything(page)
        text = page.locator("body").inner_text()
        assert "</script><script>window.broken=1</script><!--" in text
        assert not {"\u202e", "\u2066", "\x1b"} & {*text, *page.title()}
        assert page.evaluate("[window.broken, document.documentElement.scrollWidth]") == [None, 360]
        assert page.locator("a, img, iframe, [href], [src], [onerror], main script").count() == 0
    for title, shown in [("Commands", "exit 1false<"), ("Changed files", "new<"), ("Denials", "rm x<")]:
        expect(page.locator(".section", has=page.get_by_role("heading", name=title))).to_contain_text(shown)


def test_the_policy_stops_what_is_added_to_the_page(visit):
    report, _ = apart(run_script, ["Done."])
    page = visit(report.id)
    attempt = """() => new Promise((resolve) => {
        const refused = new Set();
        addEventListener("securitypolicyviolation", (event) => {
            if (refused.add(event.effectiveDirective).size === 4) resolve([...refused].sort());
        });
        new Image().src = "x.png";
        fetch("data:,").catch(() => {});
        document.head.append(Object.assign(document.createElement("style"), { textContent: "a {}" }));
        try { document.body.innerHTML = "<b>"; } catch {}
        setTimeout(() => resolve([...refused].sort()), 20000);
    })"""
    assert page.evaluate(attempt) == ["connect-src", "img-src", "require-trusted-types-for", "style-src-elem"]
    page.close()
    visit.incidents.clear()


def test_a_day_of_idleness_takes_a_sliver_and_a_period_can_fill_the_timeline(visit):
    parts = {"main": [hand("sub one"), "First.", hand("sub two"), "Second."], "sub": [READ, "Seen."]}
    first, _ = apart(converse, parts, ["main", "again"])
    ended = next(each for each in depute.read_journal(first.journal) if isinstance(each, events.Ended))
    delay_after(ended.time, 86400, Path(first.journal).parent)
    page = visit("talk")
    expect(page.locator("#axis .pause")).to_have_attribute("title", "Idle for 1d")
    lane, pause = (page.locator(each).bounding_box() for each in ("#axis", "#axis .pause"))
    one, two = (each.bounding_box() for each in page.locator("#rows path.stretches").all()[1:])
    assert pause["width"] < lane["width"] / 20
    assert one["x"] < pause["x"] < two["x"]
    expect(page.locator(".earlier")).to_have_count(1)
    page.get_by_label("Period").select_option(index=2)
    expect(page.locator("#rows .about")).to_have_text(["main", "sub two"])
    expect(page.locator("#axis .pause")).to_have_count(0)


def test_a_big_run_draws_only_what_is_in_view_and_reaches_it_all(visit):
    parts = {"main": [[hand(f"sub {number}") for number in range(250)], "Done."], "sub": ["Seen."]}
    apart(run_tree, parts, session_id="big")
    page = visit("big")
    expect(page.locator(".step")).to_have_count(200)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".step.call")).to_have_count(250)
    page.get_by_role("tree").press("End")
    expect(page.locator("[aria-selected=true]")).to_have_id("row-250")
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport(ratio=0.9)
    assert page.locator("#rows .row").count() < 60


def test_a_real_sweep_has_its_result_and_a_run_with_no_agent_opens(visit):
    sweep = ["--each", "*.py", "--reduce", "Explore"]
    with ModelServer(lambda _: "It **doubles**.") as server:
        cli.depute("run", "Explore", "What is {}?", *sweep, environ=server.environ())
    (run,) = stored.runs()
    expect(visit(run.id).locator("#result strong")).to_have_text("doubles")
    for journal in run.journals():
        journal.unlink()
    expect(visit(run.id).locator("#count")).to_have_text("0 agents")
