"""Writes docs/reference/ and the JSON Schemas from the code: `python -m tools.generate`. It needs every extra."""

from pathlib import Path

from sqlpipe.project import editors
from tools import commands, functions, reference, schemas

REFERENCE = Path(__file__).parent.parent / "docs" / "reference"


def files() -> dict[Path, str]:
    pages = commands.files() | reference.files() | functions.files()
    found = {REFERENCE / name: text for name, text in pages.items()}
    return found | {editors.SCHEMAS / name: text for name, text in schemas.files().items()}


def stale() -> dict[Path, str]:
    return {file: text for file, text in files().items() if not file.exists() or file.read_text("utf-8") != text}


if __name__ == "__main__":
    for file, text in stale().items():
        file.write_text(text, "utf-8")
        print(f"wrote {file}")
