"""Answering the interface's questions, as a user would."""

from depute.testing import call
from depute.tui.approvals.panel import QuestionPanel


def bash(command, **more):
    return call("Bash", command=command, **more)


def panel_of(user):
    return user.app.workbench.query_one(QuestionPanel)


async def asked(user, *texts):
    await user.until(lambda: panel_of(user).question and all(text in user.screen for text in texts))
    return panel_of(user).question


def labels(question):
    return [choice.label for choice in question.choices]


async def ready(user):
    """Until the panel has the focus, and takes answers."""
    panel = panel_of(user)
    await asked(user)
    if user.app.focused is not panel:
        await user.press("tab")
    await user.until(lambda: panel._latch.is_open)


async def mark(user, label):
    await ready(user)
    position = next(n for n, each in enumerate(labels(panel_of(user).question)) if label in each)
    await user.press(*["right"] * (position - panel_of(user)._card.menu.position))


async def answer(user, label, words=""):
    await mark(user, label)
    question = panel_of(user).question
    await user.press("enter")
    if words:
        await user.say(words)
    await user.until(lambda: panel_of(user).question is not question)


def quicken(monkeypatch):
    """Takes away the pause in which no key answers."""
    monkeypatch.setattr("depute.tui.approvals.latch._READING_SECONDS", 0)
    monkeypatch.setattr("depute.tui.approvals.latch._REPEAT_SECONDS", 0)
