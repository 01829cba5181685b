"""The list of skills in a prompt."""

from collections.abc import Sequence

from depute.context.skill import MAX_DESCRIPTION_CHARS, Skill
from depute.core.text import BYTES_PER_TOKEN, byte_size, how_many_more

_LEAST_DESCRIPTION_CHARS = 80
_MORE = "{} A wrong name gets you the nearest."


def listing(skills: Sequence[Skill], tokens: int) -> tuple[str, int]:
    """The text, and how many skills it does not describe. Descriptions shrink, and then the last go."""
    room, chars = tokens * BYTES_PER_TOKEN, MAX_DESCRIPTION_CHARS
    while True:
        lines = [f"- {skill.name}: {skill.description[:chars]}" for skill in skills]
        if byte_size(text := "\n".join(lines)) <= room:
            return text, 0
        if chars == _LEAST_DESCRIPTION_CHARS:
            break
        chars = max(_LEAST_DESCRIPTION_CHARS, chars * 3 // 4)
    room -= len(_MORE.format(how_many_more(len(skills)))) + 10
    names = _fitting([skill.name for skill in skills], room)
    described = _fitting(lines, room - byte_size(", ".join(names)))
    more = [_MORE.format(how_many_more(len(skills) - len(names)))] * (len(names) < len(skills))
    return "\n".join([*described, ", ".join(names[len(described) :]), *more]), len(skills) - len(described)


def _fitting(texts: list[str], room: int) -> list[str]:
    for count, text in enumerate(texts):
        if (room := room - byte_size(text) - 2) < 0:
            return texts[:count]
    return texts
