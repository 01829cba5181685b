"""Real repositories, and scripted agents that change them."""

import os
import subprocess
from pathlib import Path

from depute.testing import ScriptedModel, call
from tests.support.agents import agent, run_script, write

TEN_LINES = "".join(f"line {number}\n" for number in range(1, 11))


def git(*arguments, cwd=None, check=True):
    done = subprocess.run(["git", *arguments], cwd=cwd, capture_output=True, check=False)
    assert not (check and done.returncode), done.stderr
    return os.fsdecode(done.stdout).strip()


def commit(files, cwd=None):
    for name, content in files.items():
        write(Path(cwd or ".", name), content)
    git("add", "-A", cwd=cwd)
    git("commit", "-qm", "Add files", cwd=cwd)


def sh(command, **more):
    return call("Bash", command=command, **more)


def edit(path, old, new):
    return call("Edit", file_path=str(path), old_string=old, new_string=new)


def create(path, content):
    return call("Write", file_path=str(path), content=content)


def work(*turns, fields=None, **options):
    """The receipt, and the result of each call. A string is a command. A function runs between turns."""
    remaining = iter(turns)

    def script(_):
        for turn in remaining:
            if not callable(turn):
                return sh(turn) if isinstance(turn, str) else turn
            turn()
        return "Done."

    report, model = run_script(ScriptedModel(script), agent(**fields or {}), **options)
    return report, [result.content for result in model.results]


def isolated(*turns, **options):
    return work(*turns, isolation="worktree", **options)


def files_in(root):
    """Each file's bytes and whether it is a program, or a link's target."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in (*folders, *files) if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(root))] = os.readlink(path)
            elif path.is_file():
                found[str(path.relative_to(root))] = path.read_bytes(), os.access(path, os.X_OK)
    return found


def state_of(root):
    """All that a user would notice, apart from the branches that depute saves."""
    refs = [line for line in git("for-each-ref", cwd=root).splitlines() if "refs/heads/depute/" not in line]
    folder = Path(git("rev-parse", "--absolute-git-dir", cwd=root))
    own = {
        name: (folder / name).read_bytes() for name in ("index", "HEAD", "config") if (folder / name).exists()
    }
    return files_in(root), refs, own, git("stash", "list", cwd=root)


def workspaces(home):
    return list(home.glob(".local/state/depute/runs/*/workspaces/*"))


TEARS = {
    "zeroed": lambda data: bytes(len(data)),
    "emptied": lambda _: b"",
    "cut short": lambda data: data[:-3],
    "holed": lambda data: data[:2] + bytes(2) + data[4:],
}


def tear_index(changes, tear="zeroed"):
    """Leaves the index in a run's `changes` folder as a power cut may."""
    index = changes / "index.jsonl"
    index.write_bytes(TEARS[tear](index.read_bytes()))
