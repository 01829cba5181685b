"""Permission rules and shell commands, damaged."""

from contextlib import suppress

import pytest

from depute.core.errors import UsageError
from depute.core.tools import Runs
from depute.permissions.shell_syntax import Script, as_written, parse
from tests.permissions.terms import policy
from tests.permissions.test_properties import CALLS, DISGUISES, INDIRECT, PLAIN, WRAPPERS, disguised, freedom
from tests.support.fuzzing import SURROGATES, fuzzed, grows_linearly, mutated, pumped, shown

RULES = (
    *("Bash(git push:*)", "Bash(git log *, git diff *)", "Bash(timeout:5)", "Read(./.env)", "Edit(~/a/**)"),
    *("Read(//etc/{a,b}/[a-z]*.pem)", "Read($HOME/.ssh/**)", "Edit(!docs/a)", "Agent(a, p:b)", "Skill(a *)"),
    *("WebFetch(domain:*.a.test)", "mcp__db__drop", "mcp__db(table:x)", "Read Grep, Bash(ls)"),
)
RULE_WORDS = ("**", "/../", "[!", "[z-a]", "{a,", ":*", "domain:", "xn--", "~u/", "${", "Bash(", "*a", "*/")
SHELL_WORDS = (
    *("$(", "${", "$((", "<(", "<<E\n", "\nE\n", "<<<", "&&", "||", ";", ";;", "\\\n", "$'", "[[ ", " ]]"),
    *("env ", "eval ", "sh -c ", "xargs ", "cd a; ", "A=1 ", " -C ", " --", "2>&1", "{a,b}", "../", "~"),
)
STRICT = {"allow": ["Bash(git status:*)"], "deny": ["Bash(git push *)", "Read(.env)"], "mode": "acceptEdits"}


def command(chance):
    start = chance.choice([*PLAIN, *INDIRECT, "cat .env", "sed -i s/a/b/ a", "rm -r a/*", "git status -s"])
    wrapped = " ".join([*chance.choices(WRAPPERS[:-1], k=chance.randint(0, 1)), start])
    return disguised(wrapped, chance.choices(DISGUISES, k=chance.randint(0, 2)))


def decide_under(rule):
    with suppress(ValueError, UsageError):
        rules = policy(deny=[rule], allow=[rule])
        return [rules.decide(*call) for call in CALLS[::5]]


@fuzzed(0.5)
def test_a_damaged_rule_is_refused_or_lifts_no_other_denial(chance):
    rule = shown(mutated(chance, chance.choice(RULES), RULE_WORDS + SURROGATES))
    terms = {"mode": "acceptEdits", "deny": ["Read(.env)", "Bash(git push *)", "Agent(a)"]}
    try:
        denying, allowing = policy(**terms | {"deny": [rule, *terms["deny"]]}), policy(**terms, allow=[rule])
    except (ValueError, UsageError):
        return
    plain = policy(**terms)
    for call in chance.sample(CALLS, 12):
        before = plain.decide(*call)
        assert freedom(denying.decide(*call)) <= freedom(before)
        assert allowing.decide(*call).verdict == "deny" or before.verdict != "deny"


@fuzzed()
def test_no_damage_after_a_denied_command_gets_it_allowed(chance):
    rest = shown(mutated(chance, command(chance), SHELL_WORDS))
    lax = policy(allow=["Bash"], deny=["Bash(git push *)"], mode="bypassPermissions")
    assert lax.decide("Bash", {}, Runs(f"git push\n{rest}")).verdict != "allow"
    strict = policy(**STRICT, sandboxed=False)
    assert strict.decide("Bash", {}, Runs(rest)).reason
    assert as_written(rest)
    strict.changed_by(rest)


@pytest.mark.slow
@fuzzed(0.2)
def test_the_work_on_a_rule_grows_linearly(chance):
    run = pumped(chance, chance.choice(RULES), RULE_WORDS)
    assert grows_linearly(decide_under, *run, size=8000)


@pytest.mark.slow
@fuzzed(0.2)
def test_the_work_on_a_command_grows_linearly(chance):
    run = pumped(chance, command(chance), SHELL_WORDS)
    assert grows_linearly(lambda text: policy(**STRICT).decide("Bash", {}, Runs(text)), *run)


@pytest.mark.parametrize(("piece", "times"), [("a|", 2400), (")", 6000)])
def test_a_command_that_would_take_long_to_parse_is_not_understood(piece, times):
    assert parse(f"echo {piece * times}a") == Script((), (), (), plain=False, opaque=True)


def test_a_long_document_in_a_command_is_understood():
    assert parse("cat <<'E'\n" + "$(x) \u65e5 (a)\n" * 20_000 + "E").plain
