"""The HTML around a page's data, and the policy that lets it do nothing but show that."""

import base64
import hashlib
from importlib.resources import files
from string import Template

# They are joined into one module, so each may use what those before it define.
_SCRIPTS = ("elements.js", "wording.js", "prose.js", "axis.js", "timeline.js", "detail.js", "main.js")
_STYLES = ("theme.css", "timeline.css", "detail.css")


def frame() -> tuple[bytes, bytes]:
    """What goes before the data, and what goes after."""
    script, style = ("\n".join(map(_asset, names)) for names in (_SCRIPTS, _STYLES))
    policy = (
        f"default-src 'none'; script-src {_source(script)}; style-src {_source(style)}; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
    before, after = (
        Template(half).substitute(policy=policy, script=script, style=style).encode()
        for half in _asset("page.html").split("$data")
    )
    return before, after


def data_block(name: str, json: bytes) -> bytes:
    return b'<script type="application/json" class="%b">%b</script>\n' % (name.encode(), json)


def _asset(name: str) -> str:
    return (files("depute.views.page") / "assets" / name).read_text("utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
