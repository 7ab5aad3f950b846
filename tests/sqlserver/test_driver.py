"""The real driver, against a server on loopback whose answers are scripted."""

import datetime as dt
import re
import struct
import threading
from decimal import Decimal

import duckdb
import mssql_python
import pytest
import tds_server
from pysqlbridge.tds.result import QueryError
from tds_server import PASSWORD, Rows

from sqlpipe.connections.session import Query
from sqlpipe.connections.sqlserver.database import SqlServer
from sqlpipe.connections.sqlserver.settings import SqlServerSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, Refused, SqlError, SqlpipeError
from sqlpipe.spec.tables import Table

ONE = Rows({"n": "int"}, [[1]])
GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"


class Script(tds_server.Session):
    """Answers by the first pattern that a batch has. Of several answers, each is given once, and the last for ever."""

    def __init__(self):
        self.answers, self.tables, self.loaded, self.cancelled = {}, {}, [], threading.Event()

    def on(self, pattern, *answers):
        self.answers[pattern] = list(answers)

    def answer(self, sql):
        if made := re.match(r'CREATE TABLE "dbo"."(\w+)" \((.*)\)', sql):
            self.tables[f"[dbo].[{made[1]}]"] = dict(re.findall(r'"(\w+)" (\S+)', made[2]))
        answers = next((answers for pattern, answers in self.answers.items() if re.search(pattern, sql)), [[]])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        return answer() if callable(answer) else answer

    def types(self, table):
        return self.tables[table]

    def load(self, table, names, rows):
        self.loaded += rows

    def interrupt(self):
        self.cancelled.set()


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def server(script):
    with tds_server.serving(lambda: script) as running:
        yield running


@pytest.fixture
def database(server, tmp_path):
    settings = {key: value for key, value in server.profile.items() if key != "type"}
    made = SqlServer("erp", SqlServerSettings.parse(settings), tmp_path)
    yield made
    made.close()


def described(**types):
    rows = [[None, None, name, None, None, kind, *[None] * 8] for name, kind in types.items()]
    return [Rows([("", "nvarchar(99)")] * 14, rows)]


def lookup(shop, server, sql="select 1 as n", ok=True, **settings):
    shop.profile(erp=server.profile | settings)
    return shop.run([{"name": "ask", "lookup": {"connection": "erp", "sql": sql}}], ok=ok).steps[0]


def test_a_session_is_encrypted_and_the_certificate_checked_by_default(shop, server, script):
    script.on("select", [ONE])
    assert lookup(shop, server).output["first"]["n"] == 1
    assert server.sign_ins == [True]
    error = lookup(shop, server, ok=False, trust_cert=None).error
    assert "certificate verify failed" in error
    assert "trust_cert" in error
    assert server.sign_ins == [True], "the password was not sent"


def test_an_ado_net_connection_string_signs_in(shop, server, script):
    script.on("select", [ONE])
    text = (
        f"Data Source=tcp:127.0.0.1,{server.profile['port']}; Persist Security Info=False;User ID=etl;"
        f'Password="{PASSWORD}";MultipleActiveResultSets=False;Encrypt=Mandatory;TrustServerCertificate=True;'
    )
    shop.profile(erp={"type": "sqlserver", "connection_string": text})
    assert shop.api.query("select 1 as n", connection="erp", dialect="tsql").to_pylist() == [{"n": 1}]
    script.on("select", [QueryError(f"I heard {PASSWORD}")])
    assert "I heard ***" in shop.cli("query", "select 1", "--connection", "erp", "--dialect", "tsql", code=1).err


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"connection_string": "Server=s;Authentication=Active Directory Managed Identity"}, "{ActiveDirectoryMSI}"),
        ({"server": "s", "authentication": "ActiveDirectoryDefault"}, "Authentication={ActiveDirectoryDefault}"),
        (
            {"host": "s", "authentication": "service_principal", "client_id": "id", "client_secret": "x}"},
            "Authentication={ActiveDirectoryServicePrincipal};UID={id};PWD={x}}};Encrypt={yes}",
        ),
        (
            {"connection_string": "server=s\\one;Integrated Security=SSPI;Encrypt=Strict"},
            "Connection={yes};Encrypt={strict}",
        ),
        ({"connection_string": "Server=s,1;UID=u;PWD={a;b}", "password": "c", "port": 2}, "{s,2};UID={u};PWD={c}"),
    ],
)
def test_settings_become_the_drivers_keywords(settings, expected):
    assert expected in SqlServerSettings.parse(settings).for_driver()


@pytest.mark.parametrize("text", ["Server=s;User ID=u;Password=open;sesame=1", "Server=s;Password='sesame"])
def test_a_broken_connection_string_is_refused_without_a_word_of_it(text):
    with pytest.raises(Refused, match="connection_string") as refusal:
        SqlServerSettings.parse({"connection_string": text})
    assert "sesame" not in str(refusal.value)


def test_only_a_transient_refusal_to_sign_in_is_tried_again(shop, server, script):
    script.on("select", [ONE])
    assert "Login failed" in lookup(shop, server, ok=False, password="wrong-one").error
    assert len(server.sign_ins) == 1
    server.refusals += [(40613, "Database is not currently available.")] * 3
    assert "(error 40613)" in lookup(shop, server, ok=False, retries=1).error
    assert lookup(shop, server).output["count"] == 1
    assert len(server.sign_ins) == 5


def test_a_deadlocked_read_is_repeated_and_a_change_is_not(shop, server, script):
    deadlock = [QueryError("chosen as the deadlock victim", number=1205)]
    script.on("select", deadlock, [ONE])
    script.on("exec", deadlock, [ONE])
    assert lookup(shop, server).output["count"] == 1
    assert "deadlock" in lookup(shop, server, "exec pay", ok=False).error
    assert server.batches.count("exec pay") == 1


def test_a_lost_connection_is_not_made_again(database, server):
    with database.session(Control()) as session:
        server.hang_up()
        with pytest.raises(SqlError):
            session.fetch("SELECT 1")
    assert len(server.sign_ins) == 1


def test_a_missing_system_library_is_explained(database, monkeypatch):
    def connect(*_, **__):
        raise RuntimeError("Failed to load the driver. libltdl.so.7: cannot open shared object file")

    monkeypatch.setattr(mssql_python, "connect", connect)
    with pytest.raises(SqlpipeError, match="apt-get install libltdl7"):
        database.probe(Control())


def test_a_lookup_gives_the_output_parameters_that_follow_a_procedures_own_rows(shop, server, script):
    batch = "declare @total money; exec dbo.settle 7, @total output; select @total as total"
    script.on("settle", [3, ONE, Rows({"total": "money"}, [[Decimal("12.3456")]])])
    assert lookup(shop, server, batch).output["first"]["total"] == Decimal("12.3456")
    assert batch in server.batches


def test_a_batch_fails_and_is_undone_when_a_later_statement_fails(shop, server, script):
    script.on("update", [2, QueryError("Violation of PRIMARY KEY", number=2627), 1])
    shop.profile(erp=server.profile)
    batch = "update a set n = 1 insert b values (1) delete c"
    step = shop.run([{"name": "s", "sql": {"connection": "erp", "sql": batch}}], ok=False).steps[0]
    assert "PRIMARY KEY" in step.error
    assert server.batches[1:4] == ["BEGIN TRANSACTION", batch, "ROLLBACK"]


def test_a_stop_cancels_the_statement_on_the_server(database, script):
    control = Control()

    def wait():
        control.stop(Cancelled("enough"))
        script.cancelled.wait(20)
        return []

    script.on("WAITFOR", wait)
    with database.session(control) as session, pytest.raises(Cancelled):
        session.execute("WAITFOR DELAY '01:00'")
    assert script.cancelled.is_set()


def test_types_arrive_from_sql_server(shop, server, script):
    moment = dt.datetime(9999, 12, 31, 23, 59, 59, 999999)
    in_oslo = tds_server.Wire("datetimeoffset(7)")._bytes(dt.datetime(2024, 1, 1, tzinfo=dt.UTC))[:-2] + struct.pack(
        "<h", 60
    )
    cells = {
        "nvarchar(max)": ("é😀" * 5000, "VARCHAR", "é😀" * 5000),
        "bit": (True, "BOOLEAN", "true"),
        "tinyint": (255, "UTINYINT", "255"),
        "bigint": (-(2**63), "BIGINT", str(-(2**63))),
        "decimal(38,10)": (Decimal("-1234567890123456789012345678.0123456789"), "DECIMAL(38,10)", None),
        "money": (Decimal("922337203685477.5807"), "DECIMAL(19,4)", None),
        "datetime": (dt.datetime(1753, 1, 1, 0, 0, 0, 7000), "TIMESTAMP", "1753-01-01 00:00:00.007"),
        "datetime2(7)": (moment, "TIMESTAMP", None),
        "datetimeoffset(7)": (in_oslo, "TIMESTAMP WITH TIME ZONE", "2024-01-01 00:00:00+00"),
        "date": (dt.date.min, "DATE", None),
        "time(7)": (moment.time(), "TIME", None),
        "uniqueidentifier": (GUID, "UUID", None),
        "varbinary(max)": (b"\0\xff", "BLOB", r"\x00\xFF"),
    }
    types = {f"c{index}": kind for index, kind in enumerate(cells)}
    script.on("sp_describe", described(**types))
    script.on("^SELECT", [Rows(types, [[cell[0] for cell in cells.values()], [None] * len(cells)])])
    shop.profile(erp=server.profile)
    shop.copy({"connection": "erp", "table": "[my dbo].[All.Types]"}, {"table": "t"}, mode="replace")
    assert 'SELECT * FROM "my dbo"."All.Types"' in server.batches
    assert [row[1] for row in shop.sql("describe t")] == [hub for _, hub, _ in cells.values()]
    texts = tuple(text or str(value) for value, _, text in cells.values())
    assert shop.sql("set timezone = 'UTC'; select columns(*)::text from t") == [texts, (None,) * len(cells)]


def receive(database, sql):
    with database.engine.session(Control()) as source, database.session(Control()) as session:
        return session.receive(Table("t", "dbo"), Query(source, sql))


def test_types_arrive_through_bulk_copy(database, script):
    cells = {
        "repeat('é😀', 5000)": ("nvarchar(max)", "é😀" * 5000),
        "''": ("nvarchar(max)", ""),
        "true": ("bit", True),
        "(-128)::tinyint": ("smallint", -128),
        "18446744073709551615::ubigint": ("decimal(20,0)", 2**64 - 1),
        f"{10**37}::hugeint": ("decimal(38,0)", 10**37),
        "-0.0123456789::decimal(38,10)": ("decimal(38,10)", Decimal("-0.0123456789")),
        "0.1::double": ("float", 0.1),
        "date '0001-01-01'": ("date", dt.date.min),
        "time '23:59:59.999999'": ("time(6)", dt.time.max),
        "timestamp '9999-12-31 23:59:59.999999'": ("datetime2(6)", dt.datetime.max),
        "timestamp_ns '1969-01-01 00:00:00.000001'": ("datetime2(7)", dt.datetime(1969, 1, 1, microsecond=1)),
        "timestamptz '2024-01-01 01:00:00+01'": ("datetimeoffset(6)", dt.datetime(2024, 1, 1, tzinfo=dt.UTC)),
        f"uuid '{GUID}'": ("uniqueidentifier", GUID),
        r"'\x00\xFF'::blob": ("varbinary(max)", b"\0\xff"),
        "[{'a': 1}]": ("nvarchar(max)", '[{"a":1}]'),
        "'b'::enum('a', 'b')": ("nvarchar(max)", "b"),
    }
    fields = ", ".join(f"{sql} as c{index}" for index, sql in enumerate(cells))
    assert receive(database, f"select {fields} union all select {', '.join(['null'] * len(cells))}") == 2
    assert list(script.tables["[dbo].[t]"].values()) == [kind for kind, _ in cells.values()]
    assert script.loaded == [[value for _, value in cells.values()], [None] * len(cells)]


@pytest.mark.parametrize(
    "value",
    ["'nan'::double", "'infinity'::date", "timestamp '10000-01-01'", f"{10**38}::hugeint", "make_timestamp_ns(1)"],
)
def test_a_value_that_sql_server_cannot_hold_names_its_column(database, script, value):
    assert duckdb.connect().execute(f"select ({value})::text").fetchall()
    with pytest.raises(SqlError, match="cannot hold this value of column 'odd'"):
        receive(database, f"select {value} as odd")
    assert script.loaded == []


@pytest.mark.parametrize(
    ("kind", "highest", "surveys", "resumes"),
    [
        (
            "datetime2(7)",
            "2024-01-02 03:04:05.1234567",
            "SYSUTCDATETIME()",
            "CAST(N'2024-01-02 03:04:05.1234567' AS datetime2)",
        ),
        (
            "datetime",
            "2024-01-02 03:04:05.003",
            "SYSDATETIME()",
            "CAST(CAST(N'2024-01-02 03:04:05.003' AS datetime2) AS datetime)",
        ),
        (
            "timestamp",
            "0x00000000000007D1",
            "< MIN_ACTIVE_ROWVERSION()",
            "CONVERT(binary(8), N'0x00000000000007D1', 1)",
        ),
    ],
)
def test_a_checkpoint_keeps_the_servers_own_precision(shop, server, script, kind, highest, surveys, resumes):
    wire, value = ("binary(8)", bytes(8)) if kind == "timestamp" else (kind, dt.datetime(2024, 1, 2))
    script.on("sp_describe", described(id="int", at=kind))
    script.on("AS highest", [Rows({"": "nvarchar(40)"}, [[highest]])])
    script.on(r"^SELECT \*", [Rows({"id": "int", "at": wire}, [[1, value]])])
    shop.profile(erp=server.profile)
    for _ in range(2):
        shop.copy({"connection": "erp", "table": "t"}, {"table": "t"}, cursor="at", unique_key="id", lookback=0)
    assert [entry.value for entry in shop.api.checkpoints()] == [highest]
    assert any(surveys in sql for sql in server.batches if "AS highest" in sql)
    assert any(f'"at" >= {resumes}' in sql for sql in server.batches if sql.startswith("SELECT *"))


def test_a_copy_between_servers_keeps_their_own_types(database, script):
    noon = dt.datetime(2024, 1, 2, 12, 0, 1)
    cells = {
        "money": Decimal("-922337203685477.5808"),
        "datetime": noon.replace(microsecond=997000),
        "datetime2(0)": noon,
        "datetime2(3)": noon.replace(microsecond=5000),
        "datetimeoffset(0)": noon.replace(tzinfo=dt.UTC),
        "time(0)": noon.time(),
        "nvarchar(3)": "é😀",
        "tinyint": 255,
        "real": 0.5,
        "uniqueidentifier": GUID,
    }
    types = {f"c{index}": kind for index, kind in enumerate(cells)}
    script.on("sp_describe", described(**types))
    script.on("^SELECT", [Rows(types, [list(cells.values())])])
    with database.session(Control()) as source, database.session(Control()) as session:
        session.receive(Table("t", "dbo"), Query(source, "SELECT * FROM there"))
    assert (script.tables["[dbo].[t]"], script.loaded) == (types, [list(cells.values())])
