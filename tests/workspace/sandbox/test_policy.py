"""The decisions that need no sandbox: variables, rules, and the profile that cannot be run on Linux."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from depute.core.settings import SandboxSettings
from depute.workspace.git import Git
from depute.workspace.sandbox import seatbelt
from depute.workspace.sandbox.confinement import Confinement
from depute.workspace.sandbox.environment import without_secrets
from depute.workspace.sandbox.folders import AgentFolders
from depute.workspace.sandbox.policy import Access, Request, decide
from depute.workspace.sandbox.surroundings import Surroundings

ROOT = Path('/home/ada/a "project")')
READER = Confinement(
    root=ROOT,
    cwd=ROOT,
    extra_dirs=(),
    read_only=True,
    tmp=Path("/tmp/agent"),
    outputs=Path("/home/ada/state/outputs"),
    handover=Path("/home/ada/state/outputs"),
    private=(Path("/home/ada/state"),),
    denied=tuple,
    unwritable=tuple,
    key_variables=frozenset({"PROVIDER"}),
    environ={},
    settings=SandboxSettings(),
)
WRITER = replace(READER, read_only=False)
AROUND = Surroundings(
    root=ROOT,
    cwd=ROOT,
    projects=(ROOT,),
    git=Git(ROOT, {}),
    tmp=READER.tmp,
    outputs=(READER.outputs,),
    private=READER.private,
    personal=(Path("/home/ada"),),
)


def kept(environ, **settings):
    confinement = replace(READER, environ=environ, settings=SandboxSettings(**settings))
    return without_secrets(confinement, keep_credentials=False)


def policy(confinement=READER, around=AROUND, **request):
    return decide(confinement, around, AgentFolders(Path("/var/tmp/agent")), Request(**request))


@pytest.mark.parametrize(
    "name", ["AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "PGPASSWORD", "MYSQL_PWD", "stripe_key", "npm_config__auth"]
)
def test_a_secret_is_known_by_its_name(name):
    assert kept({name: "value"}) == {}


@pytest.mark.parametrize(
    "value",
    [
        "postgres://app:hunter2@db/app",
        "redis://:hunter2@cache",
        "Server=db;Password=hunter2",
        "-----BEGIN OPENSSH PRIVATE KEY-----",
        "Authorization: Bearer abcdef",
        "ghp_" + "a" * 36,
    ],
)
def test_a_secret_is_known_by_its_value(value):
    assert kept({"SETTING": value}) == {}


def test_ordinary_variables_stay():
    environ = {
        "PATH": "/opt/sk-learn-and-other-long-names/bin",
        "PWD": "/srv",
        "GIT_AUTHOR_NAME": "Ada",
        "KEYBOARD": "uk",
        "TOKENIZERS_PARALLELISM": "false",
        "REMOTE": "ssh://git@example.com:22/app",
    }
    assert kept(environ | {"PROVIDER": "a"}) == environ


def test_settings_pass_a_secret_but_never_a_providers_key():
    environ = {"PROVIDER": "long-enough\n", "COPY": "x=long-enough", "TEST_TOKEN": "1"}
    assert kept(environ, pass_env=tuple(environ)) == {"TEST_TOKEN": "1"}


def test_gits_numbered_settings_are_switched_off_when_one_is_hidden():
    assert kept({"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader"}) == {}


def test_a_denial_beats_a_toolchain_or_a_setting_inside_it():
    shown = (Path("/home/ada/tools/bin"), Path("/home/ada/state/runs"))
    decided = policy(around=replace(AROUND, readable=shown), denied=(Path("/home/ada/tools"),))
    assert [decided.access(path) for path in shown] == [Access.HIDDEN, Access.HIDDEN]


def test_an_unwritable_path_does_not_become_readable():
    decided = policy(WRITER, unwritable=(Path("/home/ada/.claude"), ROOT / ".claude"))
    assert decided.access(Path("/home/ada/.claude")) is Access.HIDDEN
    assert decided.access(ROOT / ".claude/settings.json") is Access.READ


def test_an_environment_in_the_project_is_writable_but_the_launchers_interpreter_is_not():
    inside = (ROOT / ".venv", ROOT / "python")
    decided = policy(WRITER, replace(AROUND, toolchains=inside, interpreter=inside[1:]))
    assert [decided.access(path) for path in inside] == [Access.WRITE, Access.READ]


def test_a_seatbelt_profile_names_paths_only_by_parameter_and_puts_deeper_rules_later():
    _, _, profile, *parameters, _ = seatbelt.launch(policy(WRITER, denied=(ROOT / "a/key",))).around_shell
    names = {path: name for name, _, path in (each.removeprefix("-D").partition("=") for each in parameters)}

    def lines(path):
        return [line for line in profile.splitlines() if f'"{names[str(path)]}"' in line]

    assert "project" not in profile
    assert profile.count("(") == profile.count(")")
    assert [line.split()[0] for line in lines(ROOT / "a/key")] == ["(deny", "(deny"]
    assert profile.index(lines(ROOT)[0]) < profile.index(lines(ROOT / "a/key")[0])
    assert lines(ROOT / "a")[0].startswith("(deny file-write-unlink")
    assert "network" not in profile
    assert "(allow network*" in seatbelt.launch(policy(network=True)).around_shell[2]
