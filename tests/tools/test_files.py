import os
import resource

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from depute.testing import call
from tests.support.agents import agent, results_of, run_script, write

FILE_TOOLS = agent(tools=["Read", "Edit", "Write"])


def read(name="f", **more):
    return call("Read", file_path=name, **more)


def edit(old, new, name="f", **more):
    return call("Edit", file_path=name, old_string=old, new_string=new, **more)


@pytest.mark.parametrize(
    ("content", "arguments", "shown"),
    [
        (b"a\nb\n", {}, "1\ta\n2\tb"),
        (b"a\r\nb", {}, "1\ta\n2\tb"),
        ("é\nb".encode("utf-16"), {}, "1\té\n2\tb"),
        ("é".encode("utf-8-sig"), {}, "1\té"),
        (b"a\x0cb\n", {}, "1\ta\x0cb"),
        (b"a\nb\nc\n", {"offset": "2", "limit": 1}, "2\tb\n[The file goes on at offset 3.]"),
        (b"a\nb", {"offset": 9}, "[The file ends at line 2.]"),
        (b"", {"limit": None}, "[The file is empty.]"),
        (b"caf\xe9", {}, "1\tcaf\ufffd\n[Bytes that are not UTF-8 are shown as \ufffd.]"),
        (b"\x89PNG\0\0", {}, "f is a binary file of 6 bytes, not text."),
        (b"x" * 5_000_000 + b"\nb", {}, f"1\t{'x' * 2000}[... the line goes on]\n2\tb"),
        (b"x" * 5_000_000 + b"\nb", {"offset": 2}, "2\tb"),
    ],
    ids=range(12),
)
def test_read(project, content, arguments, shown):
    write(project / "f", content)
    assert results_of(read(**arguments)) == [shown]


def test_a_huge_file_comes_in_pages_that_join_up(project):
    write(project / "f", "".join(f"{'word ' * 20}{number}\n" for number in range(1, 200_000)))
    (page,) = results_of(read())
    *_, last, note = page.split("\n")
    assert len(page) <= 30_000
    assert note == f"[The file goes on at offset {int(last.split()[0]) + 1}.]"


@pytest.mark.parametrize("line", [2, 65_536, 65_537, 65_538, 131_073, 196_608])
def test_an_offset_deep_in_a_file_is_exact(project, line):
    write(project / "f", "".join(f"é{number:013}\n" for number in range(1, 196_609)))
    assert results_of(read(offset=line, limit=1))[0].startswith(f"{line}\té{line:013}")


def test_what_is_not_a_file_gets_a_useful_answer(project):
    os.mkfifo(project / "pipe")
    assert results_of(read("ap.py"), read(".git"), read("pipe")) == [
        "ap.py does not exist. Did you mean app.py?",
        ".git is a folder. List it with Glob.",
        "pipe is not a regular file.",
    ]


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        (b"a\r\nb\r\nc\r\n", edit("a\nb", "x\ny\nz"), b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", edit("a", "x\ny"), b"x\r\ny\r\nb\r\n"),
        (b"a\nb\r\nc\n", edit("c", "d"), b"a\nb\r\nd\n"),
        (b"\xef\xbb\xbfa", edit("a", r"\1\g<0>"), b"\xef\xbb\xbf\\1\\g<0>"),
        (b"a a", edit("a", "b", replace_all=True), b"b b"),
        (b"\xef\xbb\xbfa\r\n", call("Write", file_path="f", content="x\ny\n"), b"\xef\xbb\xbfx\r\ny\r\n"),
    ],
)
def test_a_change_keeps_line_ends_and_permissions(project, before, change, after):
    path = write(project / "f", before)
    path.chmod(0o750)
    report, _ = run_script([read(), change, "Done."], permission_mode="acceptEdits")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, report.changed_files) == (after, 0o750, ("f",))


@pytest.mark.parametrize(
    ("before", "change", "complaint"),
    [
        (b"a a", edit("a", "b"), "occurs 2 times"),
        (b"a", edit("z", "b"), "is not in the file"),
        (b"a", edit("", "b"), "use Write"),
        (b"caf\xe9", edit("caf", "b"), "not UTF-8"),
        (b"a", call("Write", file_path="f", content="b"), "you have not read it"),
    ],
)
def test_a_doubtful_change_is_refused(project, before, change, complaint):
    path = write(project / "f", before)
    assert complaint in results_of(change)[0]
    assert path.read_bytes() == before


def test_a_read_that_showed_nothing_does_not_allow_overwriting(project):
    write(project / "f", "precious")
    assert "not read it" in results_of(read(offset=9), call("Write", file_path="f", content=""))[1]


@pytest.mark.parametrize("change", [edit("one", "1"), call("Write", file_path="f", content="1")])
def test_a_file_that_changed_since_it_was_read_is_left_alone(project, change):
    path = write(project / "f", "one two")

    def user_edits() -> None:
        before = path.stat()
        path.write_text("one TWO")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    who = agent(tools=[*FILE_TOOLS.tools, user_edits])
    assert "has changed since you read it" in results_of(read(), call("user_edits"), change, who=who)[2]
    assert path.read_text() == "one TWO"


def test_an_edit_goes_through_a_link_and_a_write_makes_folders(project):
    (project / "f").symlink_to("app.py")
    results_of(edit("42", "43"), call("Write", file_path="a/b/é.txt", content="é"))
    assert (project / "f").is_symlink()
    assert "43" in (project / "app.py").read_text()
    assert (project / "a/b/é.txt").read_text() == "é"


def test_a_write_that_the_disk_refuses_leaves_the_old_file_whole(project):
    path = write(project / "f", "start" + "x" * 300_000)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, hard))
    try:
        (result,) = results_of(edit("start", "begin"), who=FILE_TOOLS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert result == "f: File too large."
    assert path.read_text() == "start" + "x" * 300_000
    assert sorted(os.listdir(project)) == [".git", "app.py", "f"]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(before=st.text("ab \r\n\\é", max_size=12), after=st.text("ab \r\n\\é", max_size=12))
def test_an_edit_changes_no_byte_outside_its_match(project, before, after):
    path = write(project / "f", f"{before}OLD{after}")
    results_of(edit("OLD", "NEW"), who=FILE_TOOLS)
    assert path.read_bytes() == f"{before}NEW{after}".encode()
