"""`rejects`: the rows that a copy set aside, appended to a dataset of their own."""

import json

from sqlpipe.connections.formats import Reject
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.load.state import digest
from sqlpipe.load.watermark import WholeQuery
from sqlpipe.load.write import destination_of, load
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.writes import Write
from sqlpipe.sql.values import string

_COLUMNS = "{file: 'VARCHAR', line: 'BIGINT', reason: 'VARCHAR', text: 'VARCHAR'}"


def keep(reader: Reader, rejects: list[Reject], to: Dataset) -> None:
    """Comes before the sound rows are published, so that a kill loses none. The same rejects are not kept twice."""
    session = reader.engine()
    file = session.scratch_file()
    with file.open("w", encoding="utf-8") as lines:
        lines.writelines(json.dumps(reject._asdict()) + "\n" for reject in rejects)
    options = f"format = 'newline_delimited', columns = {_COLUMNS}, maximum_object_size = {2**27}"
    reading = WholeQuery(Query(session, f"SELECT * FROM read_json({string(str(file))}, {options})"))
    load(lambda *_: reading, destination_of(reader, to), Write(mode="append"), digest(rejects))
    reader.control.notice(f"{len(rejects)} {'rows were' if rejects[1:] else 'row was'} set aside in {to.label}")
