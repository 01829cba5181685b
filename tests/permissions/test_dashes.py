"""A `-` for standard input, which the parser drops before some redirections."""

import pytest

from depute.core.tools import Runs
from tests.permissions.terms import policy

REDIRECTIONS = ["<<'E'\na - <<b\nE", "<<-E\n\ta\n\tE", "\\\n  <<E\na\nE", "2>&1", "2>/dev/null"]


def verdict(command, **rules):
    return policy(**rules).decide("Bash", {}, Runs(command)).verdict


@pytest.mark.parametrize("redirection", REDIRECTIONS)
@pytest.mark.parametrize("program", ["python -", "ls é && python -", "python - 2>&1 | python -"])
def test_an_allow_rule_takes_in_the_dash(program, redirection):
    command = f"{program} {redirection}"
    assert verdict(command, allow=["Bash(python -)", "Bash(ls:*)"]) == "allow"
    assert verdict(command, allow=["Bash(python)", "Bash(ls:*)"]) == "ask"


@pytest.mark.parametrize("redirection", REDIRECTIONS)
def test_a_deny_rule_sees_the_dash(redirection):
    command = f"kubectl apply -f - {redirection}"
    assert verdict(command, allow=["Bash"], deny=["Bash(kubectl apply -f -)"]) == "deny"
    assert verdict(command, allow=["Bash"], deny=["Bash(git push:*)"]) == "allow"
