"""Typing a slash command, and reading what came of it."""

from depute.views.transcript import Remark, Shown


def conversation(user):
    return "\n".join(getattr(each, "text", "") for each in user.session.feed.conversation.entries)


async def _next(user, command, fits):
    entries = user.session.feed.conversation.entries
    before = len(entries)
    user.app.workbench.composer.put(command + " ")
    await user.press("enter")
    await user.until(lambda: any(map(fits, entries[before:])))
    return next(filter(fits, entries[before:])).text


async def printed_by(user, command):
    return await _next(user, command, lambda each: isinstance(each, Shown))


async def refusal_of(user, command):
    """The command must be back in the composer, to be mended."""
    text = await _next(user, command, lambda each: isinstance(each, Remark) and each.is_warning)
    assert user.app.workbench.composer.text.strip() == command
    await user.press("ctrl+c")
    return text


async def restarted_by(user, action):
    old = user.app.workbench
    await action
    await user.until(lambda: (new := user.app.workbench) is not old and new.composer.has_focus)
