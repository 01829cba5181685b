"""Sending one review, once, and showing it in the job that made it."""

import asyncio
from itertools import count

from msgspec.structs import replace

from depute.core.errors import GitHubError
from depute.github import actions, client
from depute.github.drafting import Note, Post, draft
from depute.github.marks import Code, keys_in
from depute.github.pulls import Pull, visit
from depute.github.repeats import unsaid
from depute.github.target import Target
from depute.runtime.api import Runtime

_IN_SUMMARY = "A fork's token cannot post, so the review is in the job's summary."
_NEEDS_WRITE = " Posting needs the permission `pull-requests: write`."


async def deliver(runtime: Runtime, target: Target, post: Post) -> str | None:
    """Says where the post went. If it went nowhere, this gives the reason, and the run can be resumed."""
    hidden = [replace(each, text=runtime.hide_keys(each.text)) for each in post.notes]
    code = await asyncio.to_thread(Code, target)
    post = replace(post, notes=await asyncio.to_thread(_with_keys, hidden, code))
    is_shown = await asyncio.to_thread(actions.summarise, post.whole(target))
    try:
        async with visit(target.site, target.number) as pull:
            runtime.notify(await _send(pull, target, post, code))
    except GitHubError as error:
        for note in post.notes if is_shown else ():
            _annotate(note)
        is_forbidden = error.status == 403
        # Any other token lacks a permission by mistake, which a green job would hide.
        if not (is_shown and is_forbidden and target.is_from_a_fork and actions.keeps_forks_from_writing()):
            runtime.stop()
            return runtime.hide_keys(f"The review was not posted. {error}{_NEEDS_WRITE * is_forbidden}")
        actions.annotate("notice", _IN_SUMMARY, title="depute")
    return None


def _with_keys(notes: list[Note], code: Code) -> list[Note]:
    return [replace(each, keys=code.keys(each.path, each.side, each.line, each.level)) for each in notes]


async def _send(pull: Pull, target: Target, post: Post, code: Code) -> str:
    """Each try begins by reading what is there, so one whose answer was lost is not made twice."""
    files = await pull.files()
    if (await pull.description()).head.sha != target.head:
        files = {}  # They are those of a later commit.
    as_review, failures = True, count(1)
    while True:
        earlier = {key: each for each in await pull.own_remarks() for key in keys_in(each.body)}
        fresh = await asyncio.to_thread(unsaid, post.notes, earlier, code)
        if not fresh and post.key in earlier:
            return f"The review is posted, and there is nothing to add: {earlier[post.key].html_url}"
        request = draft(post, fresh, files, target)
        try:
            sent = await (pull.review(request) if as_review else pull.comment(request["body"]))
        except client.RateLimitError:
            raise
        except GitHubError as error:
            if error.status == 422 and request["comments"]:
                files = {}
            elif error.status == 422 and as_review:  # The user has a review pending, or the commit is gone.
                as_review = False
            elif error.status or next(failures) == client.TRIES:
                raise
            await asyncio.sleep(client.PAUSE_SECONDS)
        else:
            return (
                f"Posted the review, with {len(request['comments'])} of its comments inline: {sent.html_url}"
            )


def _annotate(note: Note) -> None:
    lines = {"line": note.first_line or note.line, "endLine": note.line} if note.side == "new" else {}
    actions.annotate(note.level, note.text, file=note.path, title=note.label or "depute", **lines)
