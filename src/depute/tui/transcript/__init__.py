"""One agent's conversation on the screen."""

from depute.tui.transcript.view import TranscriptView

__all__ = ["TranscriptView"]
