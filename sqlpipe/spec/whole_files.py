"""Writing a small file that another process may be reading, or writing too."""

import os
from pathlib import Path


def write_whole(file: Path, content: bytes) -> None:
    """A reader finds the old content or the new, and never half. It is not synced, so a power cut may undo it."""
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
