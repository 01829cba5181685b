import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from depute.workspace.sandbox.folders import remove_tree
from tests.workspace.sandbox.harness import NOBODY, Driver, Site, User

TEMPLATE = r"""
mkdir -p home/project/src && cd home/project
git config --global user.name 'Ada "A" Lovelace' && git config --global user.email ada@example.com
echo 'LIMIT = 42' > app.py && echo 'pass' > src/lib.py
printf 'build/\n*.log\n.env\n__pycache__/\n' > .gitignore
git init -qb main --template= && mkdir .git/hooks && git add . && git commit -qm 'Add the app'
"""


@pytest.fixture(scope="session", params=["root", "nobody"] if os.getuid() == 0 else ["user"])
def user(request):
    return User(request.param)


@pytest.fixture(scope="session")
def driver(user):
    driver = Driver(user)
    yield driver
    driver.stop()


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}
    subprocess.run(["sh", "-ec", TEMPLATE], cwd=folder, env=environ, check=True)
    return folder / "home"


@pytest.fixture
def new_folder(user):
    """Makes folders that the user owns, since another user cannot enter pytest's."""
    made = []

    def make(parent="/var/tmp"):
        made.append(Path(tempfile.mkdtemp(prefix="test-", dir=parent)).resolve())
        if user.identity:
            os.chown(made[-1], NOBODY, NOBODY)
        return made[-1]

    yield make
    for folder in made:
        remove_tree(folder)


@pytest.fixture
def site(user, driver, variant, template, new_folder):
    site = Site(new_folder(), user, driver, driver.sandbox(variant))
    subprocess.run(["cp", "-R", template, site.top], check=True)
    if user.identity:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", site.top], check=True)
    yield site
    site.close()
