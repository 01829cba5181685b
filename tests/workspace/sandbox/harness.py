"""A throwaway home and project, and an agent's shell over them, for one user and one back end."""

import os
import pickle
import shlex
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import pytest
from msgspec.structs import replace

import depute
from depute.core.errors import UsageError
from depute.core.settings import SandboxSettings
from depute.core.shell import Command
from depute.workspace.sandbox.confinement import Confinement

KEY = "made-up-provider-key"
NOBODY = 65534
LIBRARIES = (sysconfig.get_path("purelib"), str(Path(depute.__file__).parents[1]))

# Each variant's back end, and how it differs from the best that the machine offers.
VARIANTS = {
    "overlay": ("bubblewrap", {}),
    "bubblewrap": ("bubblewrap", {"scratch_layer": False}),
    "bubblewrap-alone": ("bubblewrap", {"scratch_layer": False, "landlock_abi": 0}),
    "landlock": ("landlock", {}),
    "old-landlock": ("landlock", {"landlock_abi": 3}),
    "seatbelt": ("seatbelt", {}),
    "none": ("none", {}),
}
ON_LINUX = sys.platform == "linux"
CONFINING = ("overlay", "bubblewrap", "landlock") if ON_LINUX else ("seatbelt",)
OLD_KERNELS = ("bubblewrap-alone", "old-landlock") if ON_LINUX else ()
ONE_OF_EACH = ("overlay", "landlock") if ON_LINUX else ("seatbelt",)


def under(*variants):
    return pytest.mark.parametrize("variant", variants)


def without_overlays(bwrap):
    """A script that is bubblewrap, where no overlay can be mounted."""
    return f'case "$*" in *--overlay*) exit 1;; esac; exec {bwrap} "$@"'


class User:
    """The user who runs the tests, or for root also an unprivileged one."""

    def __init__(self, name):
        self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if name == "nobody" else {}
        self.python = next(filter(self._can_run, (sys.executable, "/usr/bin/python3")), None)
        if self.python is None:
            pytest.skip(f"no Python that {name} may run can import depute")
        self.environ = {"PATH": f"{Path(self.python).parent}:/usr/local/bin:{os.defpath}"}

    def start(self, *argv, environ=(), **options):
        variables = {"PYTHONPATH": os.pathsep.join(LIBRARIES), **dict(environ)}
        return subprocess.Popen(argv, env=variables, **self.identity, **options)

    def _can_run(self, python):
        try:
            trial = self.start(python, "-c", "import depute.workspace.shell", stderr=subprocess.DEVNULL)
        except OSError:
            return False
        return trial.wait() == 0


class Driver:
    def __init__(self, user):
        self._user = user
        self.process = user.start(
            user.python,
            Path(__file__).with_name("driver.py"),
            environ={"PROVIDER_KEY": KEY},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",
        )
        self._detect = cache(partial(self.call, "detect", environ=user.environ))

    def send(self, name, *arguments):
        pickle.dump((name, arguments), self.process.stdin)
        self.process.stdin.flush()

    def call(self, name, *arguments, **more):
        self.send(name, *arguments, *more.values())
        answer = pickle.load(self.process.stdout)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def sandbox(self, variant):
        backend, changes = VARIANTS[variant]
        try:
            best = self._detect(SandboxSettings(backend=backend))
        except UsageError as error:
            pytest.skip(str(error))
        if variant == "overlay" and not best.scratch_layer:
            pytest.skip(best.advice[0])
        return replace(best, **changes)

    def stop(self):
        self.process.communicate()


def command(text, **options):
    return Command(text=text, **{"timeout": 30, "output_limit": 20_000, **options})


class Site:
    def __init__(self, top, user, driver, sandbox):
        self.top, self.user, self.driver, self.sandbox = top, user, driver, sandbox
        self.home = top / "home"
        self.root = self.home / "project"
        self.state = self.home / ".local/state/depute"
        self.tmp = self.state / "tmp"
        self.environ = user.environ | {"HOME": str(self.home), "PROVIDER_KEY": KEY}
        self.is_open = False

    def outside(self, script, cwd=None):
        """Runs a script as the user would, with no sandbox."""
        options = {"cwd": cwd or self.root, "environ": self.environ, "stdout": subprocess.PIPE, "text": True}
        process = self.user.start("bash", "-ec", script, **options)
        output = process.communicate()[0]
        assert process.returncode == 0, output
        return output

    def confinement(self, denied=(), unwritable=(), **changes):
        root = changes.get("root", self.root)
        usual = Confinement(
            root=root,
            cwd=root,
            extra_dirs=(),
            read_only=True,
            tmp=self.tmp,
            outputs=self.state / "outputs",
            handover=self.state / "outputs",
            private=(self.state,),
            denied=partial(list, [root / name for name in denied]),
            unwritable=partial(list, [root / name for name in unwritable]),
            key_variables=frozenset({"PROVIDER_KEY"}),
            environ=self.environ,
            settings=SandboxSettings(),
        )
        return replace(usual, **changes)

    def open(self, **changes):
        self.close()
        self.driver.call("open", self.sandbox, self.confinement(**changes))
        self.is_open = True

    def close(self):
        if self.is_open:
            self.driver.call("close")
        self.is_open = False

    def run(self, text, **options):
        if not self.is_open:
            self.open()
        return self.driver.call("run", command(text, **options))[0]

    def output(self, text, **options):
        """What a command prints, which must succeed."""
        result = self.run(text, **options)
        assert result.exit_code == 0, result.output
        return result.output

    @contextmanager
    def meanwhile(self, then="true", *, kill=False, **changes):
        """A writer's command in another process, which goes on to `then` once the block has ended."""
        other, results = Driver(self.user), []
        try:
            options = {"read_only": False, "tmp": self.state / "other", **changes}
            other.call("open", self.sandbox, self.confinement(**options))
            other.send("run", command(f"touch a.log; until test -e b.log; do sleep .01; done; {then}"))
            self.outside("for n in $(seq 1000); do test -e a.log && exec rm a.log; sleep .01; done; false")
            yield results
            if kill:
                other.process.kill()
            else:
                self.outside("touch b.log")
                results += pickle.load(other.process.stdout)
                self.outside("rm b.log")
                other.call("close")
        finally:
            other.process.kill()
            other.stop()

    def python(self, source, **options):
        return self.output(f"python3 -IS -c {shlex.quote(source)}", **options)

    def succeeds(self, statement, **options):
        """Whether the system lets a Python statement through. Any other failure fails the test."""
        lines = ["import os", "from socket import *"] if "socket" in statement else ["import os"]
        lines += [f"try: {statement}", "except OSError: print('refused')", "else: print('allowed')"]
        return {"allowed\n": True, "refused\n": False}[self.python("\n".join(lines), **options)]


def fingerprint(folder):
    """Every name, byte and time beneath a folder. The change time moves with any change of metadata."""
    return {
        path: (path.lstat().st_ctime_ns, path.is_file() and path.read_bytes())
        for path in (folder, *folder.rglob("*"))
    }
