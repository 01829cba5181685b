"""The files that Git LFS keeps beside a repository's objects."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from depute.core.links import real_path


def hand_over(source: Path, target: Path) -> None:
    """Between two git folders. An agent wrote the first, so only a file that is true to its name is taken."""
    for file in source.glob("lfs/objects/*/*/*"):
        copy = target / "lfs/objects" / file.name[:2] / file.name[2:4] / file.name
        is_plain = re.fullmatch("[0-9a-f]{64}", file.name) and real_path(file) == file and file.is_file()
        if is_plain and not copy.exists():
            with file.open("rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != file.name:
                    continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            os.replace(shutil.copyfile(file, copy.with_suffix(".depute")), copy)
