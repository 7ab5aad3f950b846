from pathlib import Path

from sqlpipe.connections.formats import Format, file_list
from sqlpipe.connections.session import Query, Session


class Parquet(Format):
    extension = ".parquet"

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        options = "union_by_name = true, hive_partitioning = false"
        return Query(session, f"SELECT * FROM read_parquet({file_list(files, pattern)}, {options})")

    def copy_options(self) -> str:
        return "FORMAT parquet"
