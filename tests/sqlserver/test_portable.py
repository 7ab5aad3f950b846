from pathlib import Path

import pytest
import yaml

from sqlpipe.connections.sqlserver.portable import as_tsql, as_view_body
from sqlpipe.sql.lexer import split_statements


@pytest.mark.parametrize("case", yaml.safe_load(Path(__file__).with_name("portable.yml").read_text()))
def test_portable_sql_becomes_tsql_and_tsql_stays(case):
    assert as_tsql(case[0]).split() == case[-1].split()
    assert as_tsql(case[-1]) == case[-1]


def test_a_view_neither_sorts_freely_nor_carries_a_hint():
    body = as_view_body("SELECT a FROM t ORDER BY a OPTION (MAXRECURSION 0) -- end")
    assert body == "SELECT a FROM t ORDER BY a OFFSET 0 ROWS -- end"


def test_a_script_is_cut_at_go_and_nowhere_else():
    script = (
        "declare @n int; select 'a\ngo\n'; -- end\nGO\n;with c as (select 1 n) select n from c\r\ngo\r\nmerge x;\ngo\n"
    )
    assert [batch.strip() for batch in split_statements(script, "tsql")] == [
        "declare @n int; select 'a\ngo\n'  -- end",
        "with c as (select 1 n) select n from c",
        "merge x;",
    ]
