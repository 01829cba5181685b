"""`/review`."""

from depute.core.text import counted
from depute.tui.commands.desk import Desk, words_of
from depute.views.transcript import Remark


async def review(desk: Desk, arguments: str) -> None:
    words, command = words_of(arguments), f"/review {arguments}".strip()
    conversation, progress = desk.session.feed.conversation, Remark("Reviewing. Esc stops it.")
    place = conversation.add(progress)

    def tell(text: str) -> None:
        progress.text = text
        conversation.changed.add(place)

    def count(done: int, total: int, label: str) -> None:
        tell(f"Reviewing: {done:,} of {counted(total, label.removesuffix('s'))}. Esc stops it.")

    try:
        reviewed = await desk.command_line.review(words, desk.session, count)
    finally:
        tell("")
    if reviewed.markdown:
        desk.show(command, reviewed.markdown, is_markdown=True)
        desk.session.for_next_prompt.append(f"The user ran {command}, and saw this:\n\n{reviewed.markdown}")
        for remark in reviewed.remarks:
            desk.remark(remark)
    else:
        desk.show(command, "\n".join(reviewed.remarks))
