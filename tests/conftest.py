"""Every test runs with an empty home and a cleared environment, so none can meet a real key or set-up."""

import os
import subprocess

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=10_000, print_blob=True
)
settings.load_profile("seeded")

KEPT = ("PATH", "LANG", "PYTEST_", "PYTHONDONTWRITEBYTECODE")
KEPT_FOR_DOWNLOADS = ("HF_HUB_", "PIP_", "SSL_CERT_", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@pytest.fixture(autouse=True)
def home(request, tmp_path_factory, monkeypatch):
    kept = KEPT + KEPT_FOR_DOWNLOADS if request.node.get_closest_marker("slow") else KEPT
    for name in list(os.environ):
        if not name.startswith(kept):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A git repository with one commit, as the working folder."""
    root = tmp_path / "project"
    root.mkdir()
    (root / "app.py").write_text("LIMIT = 42\n\n\ndef double(number):\n    return number * 2\n")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init", "-qb", "main"], ["add", "."], [*identity, "commit", "-qm", "Add the app"]):
        subprocess.run(["git", *step], cwd=root, check=True)
    monkeypatch.chdir(root)
    return root
