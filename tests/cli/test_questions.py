"""Whether the person at the terminal can be asked."""

import pty

from depute.cli.questions import is_interactive


def test_a_closed_standard_input_is_no_terminal(monkeypatch):
    ours, theirs = pty.openpty()
    with open(ours), open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("sys.stderr", terminal)
        patch.setattr("sys.stdin", None)
        assert is_interactive() is False
