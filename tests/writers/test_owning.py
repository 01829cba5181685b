"""Several writers in one tree."""

import asyncio

import pytest

import depute
from depute.testing import ScriptedModel
from tests.support.agents import agent, write, write_agent
from tests.support.trees import hand, heard, run_tree, until
from tests.support.writers import commit, create, edit, files_in, git, sh


def owner(owns, *turns, **options):
    parts = {"main": [hand("child", owns=owns), "Done."], "child": [*turns, "Done."]}
    reports, model = run_tree(parts, **options)
    return reports[-1], [heard(each) for each in model.of("child")[1:] or model.of("main")[1:]]


def test_writes_elsewhere_are_refused_by_tools_and_by_the_sandbox(project):
    commit(
        {"api/a.py": "a\n", "api2/b.py": "b\n", "one.py": "one\n", "gone.py": "x\n", ".gitignore": "out/\n"}
    )
    (project / "api/door").symlink_to("../app.py")
    before, head = files_in(project), git("rev-parse", "HEAD")
    report, results = owner(
        ["api/**", "one.py", "gone.py", "docs/new.md", "fresh/"],
        edit("api2/b.py", "b", "c"),
        edit("api/door", "42", "43"),
        sh("echo c > api2/b.py"),
        sh("python3 -c \"open('app.py', 'w')\"; git commit -qam m; o=out; mkdir $o; touch $o/built"),
        sh("sed -i s/one/1/ one.py; rm gone.py; mkdir -p docs fresh/in; ls out | tee docs/new.md fresh/in/x"),
        create("api/new.py", "new\n"),
    )
    assert all("this agent owns only api, one.py" in each for each in results[:3])
    assert "app.py (discarded, as this agent does not own it)" in results[3]
    assert results[4] == "built"
    changed = {"one.py": b"1\n", "api/new.py": b"new\n", "docs/new.md": b"built\n", "fresh/in/x": b"built\n"}
    del before["gone.py"]
    assert files_in(project) == before | {name: (content, False) for name, content in changed.items()}
    assert (git("rev-parse", "HEAD"), set(report.changed_files)) == (head, {*changed, "gone.py"})


def test_git_fails_before_it_takes_an_owners_work_and_ignored_files_are_not_its_own(project):
    commit({"api/a.py": "a\n", ".gitignore": ".env\n"})
    write(project / ".env", "A=1\n")
    _, results = owner(
        ["api"], edit("api/a.py", "a", "b"), sh("git stash"), sh("e=.env; echo B >> $e"), sh("cat .env")
    )
    assert ((project / "api/a.py").read_text(), results[3]) == ("b\n", "A=1")
    assert ".env (discarded" in results[2]


def test_an_owned_file_that_was_saved_meanwhile_is_not_replaced(project):
    async def save(_):
        await until((project / "signal/changed").exists)
        write(project / "app.py", "the user's\n")
        write(project / "signal/saved", "")
        return sh("wait b1")

    (project / "signal").mkdir()
    slow = "sed -i s/42/43/ app.py; touch signal/changed; until [ -e signal/saved ]; do sleep 0.02; done"
    report, _ = owner(["app.py", "signal"], sh(slow, run_in_background=True), save)
    assert (project / "app.py").read_text() == "the user's\n"
    assert "changed from outside" in report.discarded_files[0]


def test_owning_a_protected_path_does_not_open_it_to_commands(project):
    owner([".mcp.json", ".claude"], sh("python3 -c \"open('.mcp.json', 'w').write('{}')\""))
    assert not (project / ".mcp.json").exists()


def test_bypass_does_not_lift_it(project):
    command = sh("python3 -c \"open('app.py', 'w')\"", network=True)
    owner(["a.txt"], command, create("b.txt", "b"), permission_mode="bypassPermissions")
    assert git("status", "--short") == ""


@pytest.mark.parametrize(
    ("owns", "why"),
    [(["../other"], "outside the project"), (["src/*.py"], "not a pattern"), ([" "], "no path")],
)
def test_a_wrong_claim_is_refused_with_the_reason(project, owns, why):
    _, [result] = owner(owns)
    assert why in result


def test_it_binds_descendants_which_can_only_narrow_it(project):
    write_agent(project, "lead", "tools: Agent, Write")
    parts = {
        "main": [hand("lead", "lead", owns=["api"]), "Done."],
        "lead": [[hand("plain"), hand("wide", owns=["app.py"]), hand("narrow", owns=["api/n.py"])], "Done."],
        "plain": [[create("api/p.py", "p"), create("p.py", "p")], "Done."],
        "narrow": [[create("api/n.py", "n"), create("api/other.py", "n")], "Done."],
    }
    (main, *_), model = run_tree(parts)
    assert main.changed_files == ("api/n.py", "api/p.py")
    assert "outside what its parent owns: api" in heard(model.of("lead")[1])


def test_overlapping_claims_take_turns_in_order_and_others_do_not_wait(project):
    order, other_ran = [], asyncio.Event()

    def part(name, wait=False):
        async def turn(_):
            await other_ran.wait() if wait else None
            await asyncio.sleep(0.05)
            order.append(name)
            other_ran.set()
            return "Done."

        return [turn]

    claims = {"first": ["src"], "second": ["src/a.py", "b"], "third": ["b/c"], "other": ["src2"]}
    parts = {name: part(name, wait=name == "first") for name in claims}
    run_tree(
        {"main": [[hand(name, owns=owns) for name, owns in claims.items()], "Done."], **parts}, concurrency=2
    )
    assert order == ["other", "first", "second", "third"]


async def test_each_owner_is_undone_alone_although_their_commands_ran_at_once(project):
    def script(request):
        wait = (
            f"cd {request.messages[0].text}; touch $(echo ma)de; until [ -e go ]; do sleep 0.02; done; rm go"
        )
        return "Done." if request.messages[1:] else sh(wait)

    for name in "ab":
        write(project / name / "keep", "")
    async with depute.Runtime(model=ScriptedModel(script)) as runtime:
        tasks = [runtime.start(agent(), name, owns=[name]) for name in "ab"]
        await until(lambda: len(list(project.glob("*/made"))) == 2)
        for name in "ab":
            write(project / name / "go", "")
    a, b = runtime.reports
    assert (a.changed_files, b.changed_files) == (("a/made",), ("b/made",))
    assert depute.undo(tasks[0].id).files == {"a/made": "deleted"}


def test_an_options_value_is_not_taken_for_a_path(project):
    owner(["keys"], sh("mkdir -m 700 keys; touch -d yesterday keys/a"))
    assert (project / "keys").stat().st_mode & 0o777 == 0o700
