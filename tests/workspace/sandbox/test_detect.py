"""A back end is reported only after it has confined a command."""

import os
import shutil

import pytest

from depute.core.errors import UsageError
from depute.core.settings import SandboxSettings
from depute.workspace.sandbox import detect, landlock
from tests.workspace.sandbox.harness import ON_LINUX, without_overlays

pytestmark = pytest.mark.skipif(not ON_LINUX, reason="these back ends are Linux's")

AUTO = SandboxSettings()


@pytest.fixture
def bwrap(tmp_path):
    """Makes an environment whose `bwrap` is a script."""

    def install(script):
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bwrap").chmod(0o755)
        return {"PATH": str(tmp_path)}

    return install


async def test_an_old_bubblewrap_is_used_without_overlays(bwrap):
    if (await detect(AUTO, os.environ)).backend != "bubblewrap":
        pytest.skip("bubblewrap does not work here")
    sandbox = await detect(AUTO, bwrap(without_overlays(shutil.which("bwrap"))))
    assert (sandbox.backend, sandbox.scratch_layer) == ("bubblewrap", False)
    assert "no scratch layer" in sandbox.advice[0]


async def test_landlock_takes_over_where_namespaces_are_forbidden(bwrap):
    if not landlock.usable_abi():
        pytest.skip("the kernel has no Landlock")
    sandbox = await detect(AUTO, bwrap("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"))
    assert (sandbox.backend, sandbox.confines_writers) == ("landlock", False)
    assert "uid map: Permission denied" in sandbox.advice[1]


async def test_a_program_that_confines_nothing_is_found_out(bwrap):
    environ = bwrap('while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    with pytest.raises(UsageError, match="did not confine"):
        await detect(SandboxSettings(backend="bubblewrap"), environ)


async def test_with_no_back_end_the_advice_names_each_obstacle(monkeypatch, tmp_path):
    monkeypatch.setattr(landlock, "usable_abi", lambda: 0)
    sandbox = await detect(AUTO, {"PATH": str(tmp_path)})
    assert sandbox.backend == "none"
    assert "bwrap is not installed" in sandbox.advice[0]
    assert "Linux 6.2" in sandbox.advice[1]


async def test_another_systems_back_end_is_a_usage_error():
    with pytest.raises(UsageError, match="another operating system"):
        await detect(SandboxSettings(backend="seatbelt"), {})


async def test_a_back_end_is_tried_again_only_when_its_program_has_changed(bwrap, tmp_path):
    if (await detect(AUTO, os.environ)).backend != "bubblewrap":
        pytest.skip("bubblewrap does not work here")
    environ = bwrap(f'echo >> {tmp_path}/trials; exec {shutil.which("bwrap")} "$@"')
    first, trials = await detect(AUTO, environ), (tmp_path / "trials").read_text()
    assert (await detect(AUTO, environ), (tmp_path / "trials").read_text()) == (first, trials)
    assert (await detect(AUTO, bwrap("exit 1"))).backend != "bubblewrap"
