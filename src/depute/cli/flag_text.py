"""What the text of any flag must be."""

from depute.core.errors import UsageError
from depute.core.text import well_formed


def check_text(flag: str, value: object, *, may_be_a_path: bool = False) -> None:
    """A file's name may be any bytes."""
    if isinstance(value, str) and not value.strip():
        raise UsageError(f"{flag} is empty.")
    if isinstance(value, str) and not may_be_a_path and well_formed(value) != value:
        raise UsageError(f"{flag} is not UTF-8 text.")
