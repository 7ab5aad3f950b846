"""What the cluster calls a file. It signs in to a store with its own credentials, and is sent none of sqlpipe's."""

import re
from pathlib import Path

from sqlpipe.connections import moving
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.connections.stores.paths import RemotePath


class OutOfReach(Exception):
    """Why the cluster cannot work on some files by itself."""


def url_of(path: Path, session: SparkSession) -> str:
    if isinstance(path, RemotePath):
        if url := path.store.hadoop_url(path.key):
            return url
        raise OutOfReach("Spark cannot reach that store")
    if not session.database.settings.sees_local_files:
        raise OutOfReach("the cluster does not see this machine's files")
    return f"file://{path.absolute()}"


def parts_in(folder: Path) -> list[Path]:
    """The files of rows that Spark has written, less its markers and checksums."""
    return [file for file in moving.files_under(folder) if file.name[0] not in "._"]


def pattern_of(url: str) -> str:
    """Spark takes each name that it reads as a glob."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", url)
