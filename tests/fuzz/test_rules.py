"""Permission rules and shell commands, damaged."""

import shutil
import subprocess
from contextlib import suppress

import pytest

from depute.core.errors import UsageError
from depute.core.rules import parse_rule
from depute.core.tools import Runs
from depute.permissions.shell_syntax import Script, as_written, parse
from tests.permissions.terms import policy
from tests.permissions.test_properties import CALLS, DISGUISES, INDIRECT, PLAIN, WRAPPERS, disguised, freedom
from tests.support.agents import write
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
NARROW = policy(allow=["Bash(git status:*)", "Bash(cat:*)"], mode="acceptEdits", sandboxed=False)
DENYING = policy(allow=["Bash"], deny=["Bash(git push *)"], sandboxed=False)
MARKS = (*"\n\n\\\\ \t'\"`#a$(){}[];&|<>~!=", "\\\n", "\\ ", "''", "$(", '$"', ">&", "<<E", "\nE\n", "CI=1")
# Each is a slip or two away from being read in one way here and in another by bash.
HIDING = (
    *("a\nCMD", "< a # ; CMD", "\nCI=1 CMD", "<<E\nE\ncat '\nE\nCMD\n'", "<<Ea\nEa\nCMD\nEa"),
    *("'; CMD'", '"; CMD"', "'$(CMD)'", '"\\$(CMD)"', "\\; CMD", "# ; CMD", "\\\nCMD", "a#b '\nCMD\n'"),
    *("<<'E'\n$(CMD)\nE", "<<E\nCMD\nE", "<<-E\n\tCMD\n\tE", '<<"E"\n`CMD`\nE\n', "\\`CMD\\`", "$a '`CMD`'"),
    *("\"$(cat <<'E'\nCMD\nE\n)\"", "> /dev/null # `CMD`", "| cat <<E\n\\$(CMD)\nE", '"a\\"; CMD; \\""'),
)


def is_allowed(text):
    return "allow" in [each.decide("Bash", {}, Runs(text)).verdict for each in (NARROW, DENYING)]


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


@pytest.mark.timed
@fuzzed(0.2)
def test_the_work_on_a_rule_grows_linearly(chance):
    run = pumped(chance, chance.choice(RULES), RULE_WORDS)
    assert grows_linearly(decide_under, *run, size=8000)


@pytest.mark.timed
@fuzzed(0.2)
def test_the_work_on_a_command_grows_linearly(chance):
    run = pumped(chance, command(chance), SHELL_WORDS)
    assert grows_linearly(lambda text: policy(**STRICT).decide("Bash", {}, Runs(text)), *run)


@pytest.mark.parametrize(("piece", "times"), [("a|", 2400), (")", 6000)])
def test_a_command_that_would_take_long_to_parse_is_not_understood(piece, times):
    assert parse(f"echo {piece * times}a") == Script((), (), (), plain=False, opaque=True)


def test_a_long_document_in_a_command_is_understood():
    assert parse("cat <<'E'\n" + "$(x) \u65e5 (a)\n" * 20_000 + "E").plain


@pytest.fixture
def pushes(tmp_path):
    """Whether bash runs `git push`. A damaged command could do anything, so it can write only to memory."""
    write(tmp_path / "git", '#!/bin/sh\ntest "$1" = push && echo pushed >&9\n').chmod(0o755)
    box = ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev"]
    box += ["--tmpfs", "/tmp", "--ro-bind", tmp_path, "/tmp/bin", "--chdir", "/tmp"]
    if not shutil.which("bwrap") or subprocess.run([*box, "true"]).returncode:
        pytest.skip("bubblewrap does not work here")

    def run(text):
        script = ': > push; PATH=/tmp/bin:$PATH timeout 2 bash --norc -c "$0" 9>&1 >/dev/null 2>&1'
        return (
            b"pushed"
            in subprocess.run([*box, "sh", "-c", script, text], input=b"", capture_output=True).stdout
        )

    assert run("git push")
    return run


@pytest.mark.slow
@fuzzed(10)
def test_bash_runs_nothing_that_the_rules_kept_out(pushes, chance):
    hidden = chance.choice(HIDING).replace("CMD", "git push")
    strung = "".join(chance.choices(MARKS, k=chance.randint(1, 5))) + "git push"
    text = shown("git status " + chance.choice([strung, mutated(chance, hidden, SHELL_WORDS + MARKS)]))
    assert not (is_allowed(text) and pushes(text))


@pytest.mark.parametrize(
    "text",
    [
        *("git status\n\\git push", "git status a\n\\\ngit push", "git status > /dev/null\n\\git push"),
        *("CI=1\n\\git push", "export A\n\\git push", "git status <\\ # ; git push\na"),
        *("''\\git push", "git status $\\\n\ngit push", "cat `\\\\git push`", 'git pu$"sh"'),
        *(
            "git status >&'$(git push)'",
            "CI=$ git push",
            "git>& -push",
            "CI=[\\a git push",
            "cat <<'E'#$(git push)\nE",
        ),
        *("cat <<E'a'\nEa\ngit push\nE'a'", "cat <<E\n E\ncat '\nE\ngit push\n'"),
        *("cat <<E\nEa\ncat '\nE\ngit push\n'", "cat <<E\n \\\nE\ncat '\nE\ngit push\n'"),
    ],
)
def test_no_command_hides_where_the_parser_and_bash_disagree(text):
    assert not is_allowed(text)


def test_a_command_may_go_on_over_several_lines():
    assert NARROW.decide("Bash", {}, Runs("git status \\\n  -s \\\n\ta\\ b\ncat 'a\n\\b'")).verdict == "allow"


@pytest.mark.parametrize(
    "text",
    [
        "cat <<-E\n\t a\n\tE\n",
        "ls $a/b/$c/d.log",
        'cat <<"A B" # c\nA\nA B',
        "cat <<\\E\na \\\nE",
        'cat "$ a" "b$">a 2>&1 >&-;# c',
    ],
)
def test_ordinary_documents_quotes_and_comments_are_understood(text):
    assert not parse(text).opaque


@pytest.mark.timed
@fuzzed(0.01)
def test_the_work_on_white_space_in_a_rule_grows_linearly(chance):
    def read(text):
        with pytest.raises(ValueError, match="is not a tool name"):
            parse_rule(text)

    assert grows_linearly(read, "Read", chance.choice(" \t"), "a")
