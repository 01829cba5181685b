"""How text names a file, and a line in one."""

import re

# Web frameworks put routes in names: `app/(auth)/[id]/page.tsx`, `users.$id.tsx`.
_PATH_PIECE = r"[\w./@~+$-]{1,300}+|\[{1,2}[\w.=-]{1,40}+\]{1,2}|\([\w.-]{1,40}+\)(?=/)"
PATH = rf"(?<![\w./@~+$\]-])(?P<path>(?:{_PATH_PIECE}){{1,12}}+)"
SPAN = r"(?P<first>\d{1,9})(?:[-\u2013]L?(?P<last>\d{1,9}))?"
CITATION = re.compile(rf"{PATH}(?::L?|#L){SPAN}(?!\w|\.\d)")

# A list, because `db.prod:5432` and `library/redis:7` have the shape of a citation too.
FILE_NAME = re.compile(
    r"(?:\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|swift|[ch](?:pp)?|cc|cs|rb|php|exs?|dart|lua"
    r"|zig|sh|sql|tf|proto|html|s?css|xml|json|ya?ml|toml|ini|cfg|conf|mdx?|rst|txt)|\b(?:Make|Docker)file)"
    r"(?<!\b(?:Node|Next)\.js)(?!\w|\.\w)"
)


def file_name(path: str) -> str:
    """A citation loses what precedes a space in a name."""
    return path.rpartition("/")[2].rpartition(" ")[2]
