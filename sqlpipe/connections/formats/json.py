from pathlib import Path

from sqlpipe.connections.formats import Format, file_list
from sqlpipe.connections.session import Query, Session


class Json(Format):
    """Reads an array of objects or one object a line, and writes an array."""

    extension = ".json"

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        options = "union_by_name = true, hive_partitioning = false, sample_size = -1, maximum_sample_files = -1"
        return Query(session, f"SELECT * FROM read_json({file_list(files, pattern)}, {options})", inferred=True)

    def copy_options(self) -> str:
        return "FORMAT json, ARRAY true"


class JsonLines(Json):
    extension = ".jsonl"

    def copy_options(self) -> str:
        return "FORMAT json"
