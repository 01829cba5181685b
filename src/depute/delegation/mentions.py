"""`@agent-name` in a prompt, by which the user makes sure that an agent runs."""

import re

from depute.core.text import FENCED_CODE

_CODE = re.compile(rf"{FENCED_CODE}|`[^`\n]*`")
_MENTION = re.compile(r"""(?<![\w@/.-])@(?:agent-([\w.:-]*\w)(?![\w.:-]*/)|"([^"\n]{1,256}) \(agent\)")""")


def mentions(prompt: str) -> list[str]:
    """Code and piped input mention nobody."""
    if "@" not in prompt:
        return []
    own = prompt.partition("\n\n<input>\n")[0] if prompt.endswith("\n</input>") else prompt
    found = _MENTION.findall(_CODE.sub(" ", own))
    return list(dict.fromkeys(plain or quoted for plain, quoted in found))
