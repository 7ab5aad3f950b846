"""The cases in data/standin, on both engines."""

import datetime as dt
import json
import re
from decimal import Decimal
from pathlib import Path

import pytest
from conftest import Shop

from sqlpipe import Refused, SqlpipeError

FOLDER = Path(__file__).parent / "data" / "standin"


def cases():
    for file in sorted(FOLDER.glob("*.sql")):
        text = file.read_text(encoding="utf-8")
        for case in re.finditer(r"(?s:(.*?))--> (.*)\n", text) if file.stem != "setup" else ():
            yield pytest.param(case[1], case[2], id=f"{file.stem}:{text.count(chr(10), 0, case.start()) + 1}")


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def project(request, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("standin"))
    is_duckdb = request.param == "duckdb"
    shop.profile(
        {"type": "duckdb"} if is_duckdb else request.getfixturevalue("postgres_server").create_database().profile
    )
    with shop.api as project:
        project.query((FOLDER / "setup.sql").read_text(encoding="utf-8"), dialect="tsql")
        yield project


def plain(value):
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    return Decimal(repr(value)) if isinstance(value, float) else value


@pytest.mark.parametrize(("sql", "expected"), list(cases()))
def test_case(project, sql, expected):
    sql = "{% raw %}" + sql + "{% endraw %}"
    if expected.startswith("["):
        table = project.query(sql, dialect="tsql")
        rows = [list(map(plain, row)) for row in zip(*(column.to_pylist() for column in table.columns), strict=True)]
        assert rows == json.loads(expected, parse_float=Decimal)
    else:
        outcome, _, words = expected.partition(": ")
        with pytest.raises(SqlpipeError, match=re.escape(words)) as caught:
            project.query(sql, dialect="tsql")
        assert isinstance(caught.value, Refused) == (outcome == "refused")
