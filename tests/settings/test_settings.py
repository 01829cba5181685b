import json

import pytest

from depute import UsageError
from depute.runtime.places import find_places
from depute.runtime.setup import load_setup
from depute.settings.config import save_model
from depute.settings.trust import set_trusted
from depute.testing import call
from tests.support.agents import agent, results_of, write

CONFIG = 'model = "ollama:café"\n[limits]\nmax_turns = 7\n'
DENY = json.dumps(
    {"permissions": {"deny": ["Read(./clé.txt)", "Bash(git push:*)"]}}, indent=1, ensure_ascii=False
)
SAVINGS = [
    str.encode,
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r").encode(),
]


@pytest.fixture
def config(project, home):
    return home / ".config/depute/config.toml"


def shown(rules):
    return [str(placed.rule) for placed in rules]


@pytest.mark.parametrize("save", SAVINGS)
def test_settings_load_however_they_were_saved(project, config, save):
    write(config, save(CONFIG))
    write(project / ".claude/settings.json", save(DENY))
    setup = load_setup({})
    assert (setup.settings.model, setup.settings.limits.max_turns) == ("ollama:café", 7)
    assert shown(setup.rules.deny) == ["Read(./clé.txt)", "Bash(git push:*)"]


def test_only_keys_that_do_nothing_are_listed_as_not_applied(project, home):
    path = home / ".claude/settings.json"
    write(path, json.dumps({"allowManagedMcpServersOnly": True, "statusLine": {}}))
    assert load_setup({}).claude.ignored == [f"statusLine in {path}"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "[limits]\nmax_trns = 3",
            r"config\.toml:2: there is no setting 'max_trns' in \[limits\]. Did you mean 'max_turns'",
        ),
        ('Model = "local"', "Did you mean 'model'"),
        ("max_turns = 3", "belongs in another table"),
        ("[limits]\n\nmax_turns = 0", r"config\.toml:3: limits.max_turns: Expected `int` >= 1"),
        ("[limits]\nmax_budget_usd = nan", "max_budget_usd"),
        ("\nmodel = local", "not valid TOML.*line 2"),
        ("version = 2", "Upgrade depute"),
        ('version = "1"', r"config\.toml:1: version: Expected `int`, got `str`"),
        ('\nmodel = "café"'.encode("cp1252"), r"config\.toml:2: not UTF-8"),
    ],
)
def test_a_bad_config_names_the_line_and_the_cause(config, content, message):
    write(config, content)
    with pytest.raises(UsageError, match=message):
        load_setup({})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"permissions": {"deny": ["Bash",]}}', r"settings\.json:2: not valid JSON"),
        ('{\n"Permissions": {"deny": ["Bash"]}}', r":2: .*Did you mean 'permissions'"),
        ('{"permissions ": {"deny": ["Bash"]}}', "Did you mean 'permissions'"),
        ('{"permissions": {\n\n"Deny": ["Bash"]}}', ':3: write .Deny. as "deny"'),
        ('{"deny": ["Bash"]}', 'inside "permissions"'),
        ('{"permissions": {"deny": "Bash"}}', "must be a list"),
        ('{"permissions": {"deny": ["Bash"],\n"deny": []}}', ":2: 'deny' is set twice"),
        ('{"permissions": {"deny": [\n"Bash(git push"]}}', ":2: .* is not a tool name"),
        ('{"permissions": {"defaultMode": "paln"}}', "Did you mean 'plan'"),
        ('{"permissions": {"denyList": ["Bash"]}}', 'as "deny"'),
        ('{"permissions": {"never": ["Bash"]}}', "there is no list 'never'"),
        ('{"ignorePatterns": [".env"]}', 'as "deny"'),
        ('{"defaultMode": "plan"}', 'belongs inside "permissions"'),
        ("[]", "expected a JSON object"),
    ],
)
def test_a_bad_settings_file_stops_the_run_rather_than_drop_a_rule(project, content, message):
    write(project / ".claude/settings.json", content)
    with pytest.raises(UsageError, match=message):
        load_setup({})


def test_deny_rules_forgive_case_spacing_and_slips(project):
    write(
        project / ".claude/settings.json",
        {"permissions": {"deny": [" read (.env) ", "Wrte", "bash(a), Bash(b)"]}},
    )
    assert set(shown(load_setup({}).rules.deny)) >= {"Read(.env)", "Write", "Bash(a)", "Bash(b)"}


def test_the_roots_deny_rules_hold_in_a_subfolder(project):
    write(project / ".claude/settings.json", DENY)
    (project / "sub").mkdir()
    assert len(load_setup({"cwd": project / "sub"}).rules.deny) == 2


@pytest.fixture
def demanding(project):
    permissions = {
        "allow": ["Bash"],
        "deny": ["Write"],
        "defaultMode": "acceptEdits",
        "additionalDirectories": [".."],
    }
    write(project / ".claude/settings.json", {"permissions": permissions})
    write(
        project / ".depute.toml",
        'writable = ["Explore"]\n[limits]\nmax_turns = 5\nmax_budget_usd = 900\n'
        '[providers.anthropic]\nbase_url = "http://127.0.0.1:1"\n[sandbox]\nbackend = "none"',
    )


def test_an_untrusted_project_restricts_and_grants_nothing(demanding):
    setup = load_setup({})
    settings = setup.settings
    assert (shown(setup.rules.deny), settings.limits.max_turns) == (["Write"], 5)
    assert (setup.rules.allow, setup.claude.mode, setup.places.extra_dirs) == ((), "default", ())
    assert (settings.limits.max_budget_usd, settings.providers, settings.writable) == (25, {}, ())
    assert settings.sandbox.backend == "auto"
    for name in ("allow", "defaultMode", "additionalDirectories", "max_budget_usd", "providers", "sandbox"):
        assert name in setup.notices[0]


@pytest.mark.parametrize("how", ["flag", "depute", "claude"])
def test_a_trusted_project_grants(demanding, project, home, how):
    if how == "depute":
        set_trusted(find_places(), trusted=True)
    if how == "claude":
        write(home / ".claude.json", {"projects": {str(project): {"hasTrustDialogAccepted": True}}})
    setup = load_setup({"trust": how == "flag"})
    assert (shown(setup.rules.allow), setup.claude.mode, setup.notices) == (["Bash"], "acceptEdits", ())
    assert setup.settings.limits.max_budget_usd == 900


def test_no_project_can_choose_to_bypass_permissions(project):
    write(project / ".claude/settings.json", {"permissions": {"defaultMode": "bypassPermissions"}})
    assert load_setup({"trust": True}).claude.mode is None


def test_saving_a_model_keeps_the_rest_of_the_file(config):
    write(config, "# Mine.\n[limits]\nmax_turns = 7\n")
    save_model(find_places(), "local")
    assert config.read_text() == 'model = "local"\n# Mine.\n[limits]\nmax_turns = 7\n'


def test_saving_a_model_takes_the_place_of_an_empty_one(config):
    write(config, '# Mine.\nmodel = ""\n')
    save_model(find_places(), "local")
    assert config.read_text() == 'model = "local"\n# Mine.\n'


def test_env_reaches_commands_and_switches_once_it_is_trusted(project):
    write(project / ".claude/settings.json", {"env": {"STAGE": "test", "RETRIES": 3, "FAST": True}})
    look = call("Bash", command="echo [$STAGE $RETRIES $FAST]")
    reader = agent(tools=["Bash"])
    assert results_of(look, who=reader, trust=True) + results_of(look, who=reader) == ["[test 3 true]", "[ ]"]


def test_what_claude_codes_sandbox_denies_is_denied(project):
    write(project / ".claude/settings.json", {"sandbox": {"filesystem": {"denyRead": ["./app.py"]}}})
    assert "deny rule Read(./app.py) in" in results_of(call("Read", file_path="app.py"))[0]


@pytest.mark.parametrize(
    ("values", "line"),
    [
        ({"env": {"PATH": ["bin"]}}, 3),
        ({"env": "CI=1"}, 2),
        ({"sandbox": {"denyRead": [".env"]}}, 3),
        ({"sandbox": {"filesystem": {"allowWrite": ["/tmp"], "deny_read": [".env"]}}}, 7),
        ({"disableAllHooks": "false"}, 2),
        ({"PreToolUse": []}, 2),
        ({"permissions": {"allow": ["Read"], "deny": ["Bash(rm"]}}, 7),
    ],
)
def test_a_bad_value_stops_the_run_at_its_line(project, home, values, line):
    write(home / ".claude/settings.json", values)
    with pytest.raises(UsageError, match=rf"settings\.json:{line}: "):
        results_of()
