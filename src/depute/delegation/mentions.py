"""`@agent-name` in a prompt, by which the user makes sure that an agent runs."""

import re

from depute.core.text import FENCED_CODE

_NOT_THE_USERS_WORDS = re.compile(rf"{FENCED_CODE}|`[^`\n]*`|\n<input>\n(?s:.*)")
_MENTION = re.compile(r"""(?<![\w@/.-])@(?:agent-([\w.:-]*\w)(?![\w.:-]*/)|"([^"\n]{1,256}) \(agent\)")""")


def mentions(prompt: str) -> list[str]:
    """Code and piped input mention nobody."""
    if "@" not in prompt:
        return []
    found = _MENTION.findall(_NOT_THE_USERS_WORDS.sub(" ", prompt))
    return list(dict.fromkeys(plain or quoted for plain, quoted in found))
