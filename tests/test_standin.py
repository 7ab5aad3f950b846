"""The SQL Server stand-in, through pipelines, models, `scripts` and the command. Expected values are model-derived."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlpipe
from sqlpipe import Refused, SqlpipeError


@pytest.fixture(params=["duckdb", "postgres"])
def target(request):
    return (
        {"type": "duckdb", "path": "warehouse.duckdb"}
        if request.param == "duckdb"
        else request.getfixturevalue("postgres").profile
    )


@pytest.fixture
def ask(shop, target):
    shop.profile(target)

    def ask(sql):
        with shop.api as project:
            return [tuple(row.values()) for row in project.query(sql, dialect="tsql").to_pylist()]

    return ask


def test_the_command_answers_or_refuses_with_the_line(shop):
    reply = shop.cli("query", "DECLARE @n INT = 7 SELECT @n / 2 AS half", "--dialect", "tsql", "--json")
    assert reply.json == {"columns": ["half"], "rows": [[3]]}
    reply = shop.cli("query", "SELECT 1\nSELECT SOUNDEX('a')", "--dialect", "tsql", code=2)
    assert "query:2: the function SOUNDEX is not supported" in reply.err


@pytest.mark.parametrize(
    "late", ["SELECT SOUNDEX('a')", "IF 1 = 0 SELECT CONVERT(VARCHAR, day, 131) FROM made", "EXEC typed"]
)
def test_a_refusal_comes_before_any_statement_runs(ask, late):
    ask("CREATE PROC typed AS SELECT FORMAT(day, 'd', 'fr-FR') FROM made")
    with pytest.raises(Refused):
        ask(f"BEGIN TRAN CREATE TABLE made (day DATE) COMMIT\nGO\n{late}")
    assert ask("SELECT OBJECT_ID('made')") == [(None,)]


def test_a_plain_batch_is_all_or_nothing_and_one_that_steers_keeps_what_it_committed(ask):
    ask("CREATE TABLE t (a INT) INSERT t VALUES (1)")
    with pytest.raises(SqlpipeError, match="query:2: Divide by zero"):
        ask("TRUNCATE TABLE t\nINSERT t SELECT 1 / 0")
    with pytest.raises(SqlpipeError, match="Divide by zero"):
        ask("BEGIN TRAN INSERT t VALUES (2) COMMIT BEGIN TRAN DELETE t SELECT 1 / 0 COMMIT")
    assert ask("SELECT a FROM t ORDER BY a") == [(1,), (2,)]


def test_a_truncate_that_is_undone_does_not_restart_the_numbering(ask):
    ask("CREATE TABLE t (id INT IDENTITY, a INT) INSERT t VALUES (1), (2)")
    with pytest.raises(SqlpipeError, match="Divide by zero"):
        ask("TRUNCATE TABLE t INSERT t SELECT 1 / 0")
    assert ask("INSERT t OUTPUT inserted.id VALUES (3)") == [(3,)]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY n) OVER ()", 2.5),
        ("PERCENTILE_DISC(0.25) WITHIN GROUP (ORDER BY n) OVER ()", 1),
        ("PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY n DESC) OVER ()", 3.25),
        ("FIRST_VALUE(n) IGNORE NULLS OVER (ORDER BY n ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)", 1),
        ("ISJSON('[1]') + ISJSON('1') + ISJSON('[')", 1),
        ("CONVERT(VARCHAR(8), HASHBYTES('SHA1', 'abc'), 2)", "A9993E36"),
    ],
)
def test_what_only_duckdb_can_do_is_refused_on_postgres(ask, target, sql, expected):
    sql = f"SELECT TOP 1 {sql} FROM (VALUES (NULL), (1), (2), (3), (4)) t(n) ORDER BY n"
    if target["type"] == "duckdb":
        assert ask(sql) == [(expected,)]
    else:
        with pytest.raises(Refused, match="on postgres"):
            ask(sql)


def test_activities_pass_values_and_read_files(shop, ask):
    awkward = "it's ]--\\\nGO\n李"
    shop.write("in.csv", "id,name\n1,Ann\n2,ANN\n")
    shop.write("pipelines/files.yml", {"datasets": {"people": {"path": "in.csv"}}})
    fill = """SELECT id, {{ params.note }} AS note INTO #t FROM {{ dataset('people') }} WHERE name = 'ann'
        SELECT * INTO t FROM #t"""
    activities = [
        {"name": "fill", "sql": {"dialect": "tsql", "sql": fill}},
        {"name": "look", "lookup": {"dialect": "tsql", "sql": "SELECT TOP 1 Note, id / 2 AS Half FROM t ORDER BY id"}},
    ]
    shop.write("pipelines/job.yml", {"parameters": {"note": {"type": "text"}}, "activities": activities})
    fill, look = shop.run("job", {"note": awkward}).steps
    assert (fill.output["rows"], dict(look.output["first"])) == (4, {"Note": awkward, "Half": 0})


def test_parallel_iterations_change_one_table_without_losing_a_change(shop, ask):
    ask("CREATE TABLE totals (k INT, n INT)")
    merge = """MERGE totals t USING (SELECT 1 k) s ON s.k = t.k
        WHEN MATCHED THEN UPDATE SET n += 1 WHEN NOT MATCHED THEN INSERT VALUES (1, 1);"""
    inner = [{"name": "count", "sql": {"dialect": "tsql", "sql": merge}}]
    shop.run([{"name": "each", "for_each": {"items": list(range(8)), "parallel": 4, "activities": inner}}])
    assert ask("SELECT * FROM totals") == [(1, 8)]


def test_a_timeout_stops_an_endless_loop_even_inside_try(shop, ask):
    endless = "WHILE 1 = 1 BEGIN TRY BEGIN TRAN WAITFOR DELAY '00:00:00.01' COMMIT END TRY BEGIN CATCH END CATCH"
    run = shop.run([{"name": "spin", "timeout": 0.3, "sql": {"dialect": "tsql", "sql": endless}}], ok=False)
    assert "timed out" in str(run.steps[0].error)


def test_models_are_written_in_it(shop, ask):
    shop.write("sqlpipe.yml", {"dialect": "tsql"})
    shop.write("seeds/sales.csv", "id,city,n\n1,Oslo,3\n2,OSLO,4\n")
    shop.write("models/base.sql", "{{ config(materialized='ephemeral') }} SELECT * FROM {{ ref('sales') }}")
    shop.write("models/means.sql", "SELECT city = UPPER(city), mean = AVG(n) FROM {{ ref('base') }} GROUP BY city")
    shop.write(
        "models/fresh.sql",
        "{{ config(materialized='incremental', cursor='id', unique_key='id') }}"
        "SELECT s.id, s.n / 2 AS half FROM {{ ref('sales') }} s WHERE {{ new_rows('s.id') }}",
    )
    tests = ["unique", "not_null", {"accepted_values": {"values": ["OSLO"]}}]
    shop.write("models/schema.yml", {"models": [{"name": "means", "columns": [{"name": "city", "tests": tests}]}]})
    shop.build()
    shop.write("seeds/sales.csv", "id,city,n\n1,Oslo,3\n2,OSLO,4\n3,oslo,7\n")
    shop.build()
    assert ask("SELECT * FROM means") == [("OSLO", 4)]
    assert ask("SELECT * FROM fresh ORDER BY id") == [(1, 1), (2, 2), (3, 3)]


SAVED_TABLE = """USE [Shop]
GO
/****** Object:  Table [etl].[Marks] ******/
SET ANSI_NULLS ON
GO
DROP TABLE IF EXISTS [etl].[Marks]
GO
CREATE TABLE [etl].[Marks](
	[Id] [int] IDENTITY(1,1) NOT FOR REPLICATION NOT NULL,
	[Name] [nvarchar](50) COLLATE SQL_Latin1_General_CP1_CI_AS NOT NULL,
	[Mark] [datetime] NULL,{more}
 CONSTRAINT [PK_Marks] PRIMARY KEY CLUSTERED ([Id] ASC)WITH (PAD_INDEX = OFF, IGNORE_DUP_KEY = OFF) ON [PRIMARY]
) ON [PRIMARY] TEXTIMAGE_ON [PRIMARY]
GO
ALTER TABLE [etl].[Marks] ADD  CONSTRAINT [DF_Mark]  DEFAULT ('20000101') FOR [Mark]
GO
ALTER TABLE [etl].[Marks]  WITH CHECK ADD  CONSTRAINT [CK_Name] CHECK  (([Name]<>''))
GO
GRANT SELECT ON [etl].[Marks] TO [reader]
GO
"""


@pytest.fixture
def scripted(shop, target, ask):
    shop.profile(target | {"scripts": ["database/**/*.sql"]})
    shop.write("database/z/marks.sql", SAVED_TABLE.format(more="").replace("\n", "\r\n").encode("utf-16"))
    shop.write(
        "database/a.sql", "CREATE VIEW years AS SELECT Name, YEAR(Mark) AS y FROM Shop.etl.named".encode("utf-8-sig")
    )
    shop.write("database/b.sql", "CREATE VIEW etl.named WITH SCHEMABINDING AS SELECT Name, Mark FROM etl.Marks")
    shop.write(
        "database/c.sql", "DELETE etl.Marks\nDECLARE @n NVARCHAR(9) = N'Zoë'\nINSERT etl.Marks (Name) VALUES (@n)"
    )
    shop.write("database/d.sql", "CREATE PROCEDURE etl.move @to DATETIME AS UPDATE etl.Marks SET Mark = @to")
    return ask


def test_scripts_apply_in_any_order_and_again_without_touching_rows(shop, scripted):
    assert scripted("SELECT * FROM years") == [("Zoë", 2000)]
    scripted("EXEC etl.move '2024-05-06'")
    shop.write("database/z/marks.sql", SAVED_TABLE.format(more="[Runs] [int] NOT NULL DEFAULT 0,"))
    shop.write("database/a.sql", "CREATE VIEW years AS SELECT Name, YEAR(Mark) + Runs + 1 AS y FROM etl.Marks")
    assert scripted("SELECT * FROM years") == [("Zoë", 2025)]
    with pytest.raises(SqlpipeError, match=r"(?i)check constraint"):
        scripted("INSERT etl.Marks (Name) VALUES ('')")


def test_what_scripts_cannot_make_stops_only_what_uses_it(shop, scripted):
    shop.write(
        "database/odd.sql",
        """
        CREATE TABLE places (shape GEOGRAPHY)
        CREATE TABLE audited (a INT)
        CREATE TABLE notes (mark INT REFERENCES etl.Marks (Id) ON DELETE CASCADE)
        GO
        CREATE TRIGGER watch ON audited AFTER INSERT AS PRINT 'seen'
        GO
        CREATE PROC looping AS DECLARE c CURSOR FOR SELECT 1
        GO
        CREATE VIEW early AS SELECT * FROM later
        """,
    )
    assert scripted("SELECT COUNT(*) FROM audited") == [(0,)]
    for sql, words in {
        "SELECT * FROM places": "database/odd.sql:1: the type geography",
        "INSERT audited VALUES (1)": "the trigger dbo.watch",
        "EXEC looping": "in dbo.looping, line 1: a cursor",
        "DELETE etl.Marks": "cascades ON DELETE",
    }.items():
        with pytest.raises(Refused, match=re.escape(words)):
            scripted(sql)
    scripted("SELECT 1 AS a INTO later")
    assert scripted("SELECT * FROM early") == [(1,)]


def test_first_rows_that_fail_are_all_loaded_once_the_script_is_mended(shop, scripted):
    script = "CREATE TABLE codes (a INT) INSERT codes VALUES (1)\nGO\nINSERT codes VALUES ('{}')"
    shop.write("database/codes.sql", script.format("x"))
    assert scripted("SELECT COUNT(*) FROM etl.Marks") == [(1,)]
    with pytest.raises(Refused, match=r"database/codes\.sql:3: Conversion failed"):
        scripted("SELECT * FROM codes")
    shop.write("database/codes.sql", script.format("2"))
    assert scripted("SELECT a, (SELECT COUNT(*) FROM etl.Marks) FROM codes ORDER BY a") == [(1, 1), (2, 1)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "no file matches 'database/*.sql'"),
        (b"-- one\n-- caf\xe9", "database/a.sql:2: this is neither UTF-8 nor UTF-16"),
        ("SELECT 1\nSELECT 'open", "database/a.sql:2: this ' is never closed"),
    ],
)
def test_bad_scripts_say_where(shop, content, words):
    shop.profile({"type": "duckdb", "scripts": "database/*.sql"})
    if content:
        shop.write("database/a.sql", content)
    with shop.api as project, pytest.raises(SqlpipeError, match=re.escape(words)):
        project.query("select 1")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    with sqlpipe.Project(tmp_path_factory.mktemp("scratch")) as project:
        yield lambda sql: [tuple(row.values()) for row in project.query(sql, dialect="tsql").to_pylist()]


# Each adds its number to #seen once.
STATEMENTS = (
    "INSERT #seen VALUES ({n})",
    "INSERT INTO #seen SELECT CASE WHEN 1 = 1 THEN {n} ELSE 0 END",
    "INSERT #seen SELECT {n} [GO;] UNION SELECT {n} 'END'",
    "IF 'x;\nGO\n' = 'END' INSERT #seen VALUES (0) ELSE INSERT #seen VALUES ({n})",
    "BEGIN DECLARE @v{n} INT SET @v{n} = {n} INSERT #seen (n) (SELECT @v{n}) END",
    "BEGIN TRY RAISERROR('', 16, 1) END TRY BEGIN CATCH INSERT #seen VALUES ({n}) END CATCH",
    "INSERT #seen VALUES (-{n}) UPDATE #seen SET n = -n WHERE n < 0",
    "WHILE NOT EXISTS (SELECT * FROM #seen WHERE n = {n}) INSERT #seen VALUES ({n})",
    ";WITH one AS (SELECT {n} n) INSERT #seen SELECT n FROM one",
    "MERGE #seen USING (SELECT {n} m) s ON n = m WHEN NOT MATCHED THEN INSERT VALUES (m);",
)
GAPS = (" ", "\n", ";", ";;\r\n", "\nGO\n", "\r\n\tgo -- next\r\n", " /* ; /* GO */\nGO\n' */ ", " -- '; GO\n")


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(GAPS), st.sampled_from(STATEMENTS), st.booleans()), max_size=8))
def test_statements_are_found_whatever_parts_them(scratch, pieces):
    written = (gap + (sql.lower() if is_lower else sql).format(n=n) for n, (gap, sql, is_lower) in enumerate(pieces, 1))
    rows = scratch(f"CREATE TABLE #seen (n INT){''.join(written)} SELECT n FROM #seen ORDER BY n")
    assert rows == [(n + 1,) for n in range(len(pieces))]


@settings(max_examples=150)
@given(st.sampled_from(STATEMENTS), st.data())
def test_a_statement_with_a_word_missing_gives_a_clear_error_or_runs(scratch, sql, data):
    words = re.findall(r"[\w@#]+|\S", sql.replace("WHILE", "IF").format(n=1))
    del words[data.draw(st.integers(0, len(words) - 1))]
    try:
        outcome = scratch(f"CREATE TABLE #seen (n INT) {' '.join(words)}; SELECT 'ran'")
    except SqlpipeError as error:
        outcome = str(error).partition(":")[0]
    assert outcome in ("query", [("ran",)])


@pytest.mark.parametrize("sql", ["SELECT " + "(" * 5000, "BEGIN " * 5000, "SELECT 1 WHERE " + "NOT " * 5000])
def test_nesting_has_a_limit(scratch, sql):
    with pytest.raises(Refused, match="nesting more than 64 deep"):
        scratch(sql)


def test_length_is_not_nesting(scratch):
    assert scratch(f"SELECT {'ABS(' * 55}-1{')' * 55}") == [(1,)]
    assert scratch("SELECT " + " + ".join(["1"] * 3000)) == [(3000,)]
    assert scratch(" ELSE ".join(f"IF 300 = {n} SELECT {n}" for n in range(400))) == [(300,)]
    assert scratch(f"SELECT COUNT(*) FROM ({' UNION ALL '.join(['SELECT 1 a'] * 300)}) t") == [(300,)]
