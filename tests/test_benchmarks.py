"""The benchmarks run outside CI, so these keep them from rotting. No time is judged here."""

import importlib
import pkgutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

import benchmarks
from benchmarks.fan_out.contenders import CHILD_TASK, DEPUTE
from benchmarks.fan_out.workload import Load, Script, run_once

pytestmark = pytest.mark.slow
SMALL = Load(5, search_alike=False, reply_seconds=0)


def test_the_one_command_names_every_benchmark():
    from benchmarks.__main__ import ON_A_MODEL, SCRIPTED

    modules = {each.name for each in pkgutil.iter_modules(benchmarks.__path__)} - {"__main__", "measuring"}
    assert {importlib.import_module(f"benchmarks.{name}").__name__ for name in modules} == {
        f"benchmarks.{name}" for name in SCRIPTED | ON_A_MODEL
    }


def test_the_first_requests_stay_within_their_targets():
    figures = run_once(DEPUTE, SMALL)
    assert figures.child_kilobytes < 2.6
    assert figures.main_kilobytes < 10.3


@pytest.mark.parametrize("results", [["read"], ["read", "grepped"]])
def test_children_that_search_apart_never_share_a_pattern(results):
    script = Script(DEPUTE, Load(1000, search_alike=False))
    request = SimpleNamespace(prompts=[CHILD_TASK], results=results, size=1)
    assert len({str(script(request).calls[0].arguments) for _ in range(1000)}) == 1000


def test_a_contender_that_skips_the_work_is_caught():
    blind = replace(DEPUTE, command=[*DEPUTE.command, "--disallowedTools=Grep"])
    with pytest.raises(AssertionError, match="Grep"):
        run_once(blind, SMALL)
