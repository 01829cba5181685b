"""A rule that names a folder by a variable."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from depute.core.rules import PlacedRule, Rule
from depute.permissions.paths import PathRule
from tests.permissions.terms import ROOT, policy


@pytest.mark.parametrize("name", ["a[b]", "a*", "{a}", "{a,b}"])
def test_the_folders_name_is_no_pattern(name):
    home = Path("/home", name)
    places = replace(policy().terms.places, home=home)
    rule = PathRule(PlacedRule(Rule("Read", "$HOME/.ssh/**"), "a test", ROOT), places, restricts=True)
    assert (rule.covers(home / ".ssh/key"), rule.covers("/home/ab/.ssh/key")) == (True, False)
