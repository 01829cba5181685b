"""Saying, for `--debug`, why a choice fell as it did."""

import logging

_log = logging.getLogger("depute")


class Explainer:
    """Says each thing once, since one name is looked up many times in a run."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._said: set[str] = set()

    @property
    def is_heard(self) -> bool:
        return _log.isEnabledFor(logging.DEBUG)

    def say(self, text: str) -> None:
        if self.is_heard and text not in self._said:
            self._said.add(text)
            _log.debug("%s: %s", self._topic, text)
