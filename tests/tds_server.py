"""A server on loopback that speaks SQL Server's protocol, for the real driver to talk to.

pysqlbridge signs clients in and carries their batches. Added here, from the [MS-TDS] specification: more types, row
counts, bulk loads and cancellation. What a batch means is up to `Session.answer`.
"""

import datetime as dt
import io
import re
import select
import socketserver
import struct
import threading
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Context, Decimal
from functools import cache

from pysqlbridge.certificate import self_signed
from pysqlbridge.tds import result, token
from pysqlbridge.tds.connection import Connection
from pysqlbridge.tds.packet import PacketStatus, PacketType
from pysqlbridge.tds.result import QueryError

USER, PASSWORD = "etl", "throw;away}pass'word"
_DIGITS = Context(prec=40)
_CODES = {"bit": (0x68, 1), "tinyint": (0x26, 1), "smallint": (0x26, 2), "int": (0x26, 4), "bigint": (0x26, 8)}
_CODES |= {"real": (0x6D, 4), "float": (0x6D, 8), "money": (0x6E, 8), "datetime": (0x6F, 8)}
_CODES |= {"uniqueidentifier": (0x24, 16)}
_CLOCKS = {"time": 0x29, "datetime2": 0x2A, "datetimeoffset": 0x2B}
_NO_LENGTH, _NO_VALUE = b"\xff\xff", b"\xff" * 8
_UPDATE = 0xC5


def _int(data, signed=False):
    return int.from_bytes(data, "little", signed=signed)


class Wire(result.ColumnType):
    """A type as it travels. A value given as bytes travels as it is."""

    def __init__(self, name):
        self.kind, *sizes = re.findall(r"\w+", name)
        self.sizes = [int(size) for size in sizes if size.isdigit()]
        self.is_text = "char" in self.kind
        self.is_long = self.is_text or "binary" in self.kind
        self.scale = self.sizes[-1] if self.sizes else 7
        self.clock_bytes = 3 if self.scale < 3 else 4 if self.scale < 5 else 5

    def type_info(self):
        if self.is_long:
            size = struct.pack("<H", self.sizes[0] * (1 + self.is_text)) if self.sizes else _NO_LENGTH
            return b"\xe7" + size + result.DEFAULT_COLLATION if self.is_text else b"\xa5" + size
        if self.kind == "decimal":
            return bytes([0x6A, 17, *self.sizes])
        return b"\x28" if self.kind == "date" else bytes(_CODES.get(self.kind) or (_CLOCKS[self.kind], self.scale))

    def encode(self, value):
        data = value if value is None or isinstance(value, bytes) else self._bytes(value)
        if not self.is_long:
            return b"\0" if data is None else bytes([len(data)]) + data
        if self.sizes:
            return _NO_LENGTH if data is None else struct.pack("<H", len(data)) + data
        chunk = struct.pack("<I", len(data)) + data if data else b""
        return _NO_VALUE if data is None else struct.pack("<Q", len(data)) + chunk + bytes(4)

    def _bytes(self, value):
        match self.kind:
            case "real" | "float":
                return struct.pack("<f" if self.kind == "real" else "<d", value)
            case "decimal":
                units = int(Decimal(value).scaleb(self.scale, _DIGITS))
                return bytes([units >= 0]) + abs(units).to_bytes(16, "little")
            case "money":
                return struct.pack("<iI", *divmod(int(value * 10_000), 2**32))
            case "uniqueidentifier":
                return uuid.UUID(str(value)).bytes_le
            case "datetime":
                return result.DateTime().encode(value)[1:]
            case "date":
                return (value.toordinal() - 1).to_bytes(3, "little")
            case "time" | "datetime2" | "datetimeoffset":
                value = value.astimezone(dt.UTC) if self.kind == "datetimeoffset" else value
                micro = ((value.hour * 60 + value.minute) * 60 + value.second) * 10**6 + value.microsecond
                clock = (micro * 10**self.scale // 10**6).to_bytes(self.clock_bytes, "little")
                day = b"" if self.kind == "time" else Wire("date")._bytes(value)
                return clock + day + bytes(2 * (self.kind == "datetimeoffset"))
        if self.is_text:
            return value.encode("utf-16-le")
        return int(value).to_bytes(_CODES[self.kind][1], "little", signed=self.kind != "tinyint")

    def read(self, stream):
        if not self.is_long:
            data = stream.read(stream.read(1)[0]) or None
        elif self.sizes:
            data = None if (size := stream.read(2)) == _NO_LENGTH else stream.read(_int(size))
        else:
            is_null = stream.read(8) == _NO_VALUE
            data = None if is_null else b"".join(iter(lambda: stream.read(_int(stream.read(4))), b""))
        return data if data is None else self._value(data)

    def _value(self, data):
        match self.kind:
            case "real" | "float":
                return struct.unpack("<f" if self.kind == "real" else "<d", data)[0]
            case "decimal":
                return Decimal(_int(data[1:]) * (1 if data[0] else -1)).scaleb(-self.scale, _DIGITS)
            case "money":
                return Decimal(_int(data[4:] + data[:4], signed=True)).scaleb(-4)
            case "uniqueidentifier":
                return str(uuid.UUID(bytes_le=data))
            case "datetime":
                return dt.datetime(1900, 1, 1) + dt.timedelta(
                    _int(data[:4], True), milliseconds=round(_int(data[4:]) / 0.3)
                )
            case "date":
                return dt.date.fromordinal(_int(data) + 1)
            case "time" | "datetime2" | "datetimeoffset":
                micro = _int(data[: self.clock_bytes]) * 10**6 // 10**self.scale
                moment = dt.datetime.min + dt.timedelta(_int(data[self.clock_bytes :][:3]), microseconds=micro)
                return (
                    moment.time()
                    if self.kind == "time"
                    else moment.replace(tzinfo=dt.UTC if "offset" in self.kind else None)
                )
            case "bit":
                return bool(data[0])
        if self.is_long:
            return data.decode("utf-16-le") if self.is_text else data
        return _int(data, signed=self.kind != "tinyint")


@dataclass
class Rows:
    types: dict[str, str] | list[tuple[str, str]]
    rows: list = field(default_factory=list)


class Answer(list):
    """What a batch gave, in order: `Rows`, the count of a change, or a `QueryError`."""

    def encode(self, tds_version, server):
        tokens = []
        for index, item in enumerate(self):
            status = token.DoneStatus.MORE * (index < len(self) - 1)
            if isinstance(item, QueryError):
                tokens += [token.error(item.number, str(item), severity=16, state=1, server=server)]
                tokens += [token.done(status=status | token.DoneStatus.ERROR)]
            elif isinstance(item, Rows):
                pairs = item.types.items() if isinstance(item.types, dict) else item.types
                columns = [result.Column(name, Wire(kind)) for name, kind in pairs]
                tokens += [result.col_metadata(columns), *(result.row(columns, list(row)) for row in item.rows)]
                counted = {"current_command": result.SELECT_COMMAND, "row_count": len(item.rows)}
                tokens += [token.done(status=status | token.DoneStatus.COUNT, **counted)]
            else:
                tokens += [token.done(status=status | token.DoneStatus.COUNT, current_command=_UPDATE, row_count=item)]
        return b"".join(tokens) or token.done()


class Session:
    """What one connection's batches mean."""

    def answer(self, sql):
        return []

    def types(self, table):
        """The SQL Server type of each column of a table that a bulk load names."""

    def load(self, table, names, rows):
        """Takes the rows of a bulk load."""

    def interrupt(self):
        """Called from another thread when the client cancels."""

    def close(self):
        pass


class _Line(Connection):
    def __init__(self, server, socket):
        super().__init__(_certificate(), query_handler=self._answer, logins=self)
        self._server, self._socket, self.session, self._loading = server, socket, server.new_session(), None

    configured = True

    def admits(self, user, password):
        return (user, password) == (USER, PASSWORD)

    def _answer_sql_login(self, responses):
        self._server.sign_ins.append(self.session_encrypted)
        if not self._server.refusals:
            return super()._answer_sql_login(responses)
        self._send(responses, token.error_response(*self._server.refusals.pop(0), server="double", severity=14))
        return True

    def _reset_the_session(self, *, keep_transaction):
        self.session.close()
        self.session = self._server.new_session()

    def _answer(self, query):
        if probe := re.search(r"OBJECT_ID\(N'([^\n]*)'\);\n.*sp_tablecollations_100", query.sql, re.DOTALL):
            self._loading = probe[1].replace("''", "'")
            kinds = self.session.types(self._loading)
            collations = Rows(dict.fromkeys("abcd", "nvarchar(99)"), [[None] * 4] * len(kinds))
            return Answer([Rows({"": "int"}, [[0]]), Rows(kinds), collations])
        if query.sql.upper().startswith("INSERT BULK"):
            return Answer()
        self._server.batches.append(query.sql)
        with self._watching():
            return Answer(self.session.answer(query.sql))

    @contextmanager
    def _watching(self):
        """All that a client may send during a batch is its cancellation."""
        is_over = threading.Event()

        def watch():
            while not is_over.wait(0.05):
                if select.select([self._socket], [], [], 0)[0]:
                    self.session.interrupt()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    def _step_query(self, responses):
        message = self._take_message()
        if message is None or message.type is not PacketType.BULK_LOAD:
            self._take_message = lambda: message
            try:
                return super()._step_query(responses)
            finally:
                del self._take_message
        try:
            is_dropped = message.status & PacketStatus.IGNORE
            outcome = 0 if is_dropped else self._load(io.BytesIO(message.payload))
        except QueryError as error:
            outcome = error
        self._send(responses, Answer([outcome]).encode(self._tds_version, "double"))
        return True

    def _load(self, stream):
        declared, columns = self.session.types(self._loading), {}
        for _ in range(_int(stream.read(3)[1:])):
            code = stream.read(7)[-1]
            stream.read({0xE7: 7, 0xA5: 2, 0x6A: 3, 0x6C: 3, 0x28: 0}.get(code, 1))
            name = stream.read(2 * stream.read(1)[0]).decode("utf-16-le")
            columns[name] = Wire(declared[name])
        rows = []
        while (mark := stream.read(1)) == b"\xd1":
            rows.append([wire.read(stream) for wire in columns.values()])
        if mark != b"\xfd":
            raise QueryError("While reading current row from host, a premature end-of-message was met", number=4804)
        self.session.load(self._loading, list(columns), rows)
        return len(rows)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        line = _Line(self.server, self.request)
        self.server.sockets.append(self.request)
        try:
            with suppress(OSError):
                while data := self.request.recv(2**20):
                    self.request.sendall(b"".join(line.receive(data)))
        finally:
            line.session.close()


@cache
def _certificate():
    return self_signed()


class Server(socketserver.ThreadingTCPServer):
    def __init__(self, new_session):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.new_session, self.batches, self.sign_ins, self.sockets = new_session, [], [], []
        self.refusals = []
        """The number and text of an error for each of the next sign-ins."""
        address = {"host": "127.0.0.1", "port": self.server_address[1], "trust_cert": True}
        self.profile = {"type": "sqlserver", **address, "user": USER, "password": PASSWORD, "retry_interval": 0.01}

    def hang_up(self):
        for socket in self.sockets:
            with suppress(OSError):
                socket.shutdown(2)


@contextmanager
def serving(new_session):
    with Server(new_session) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            server.hang_up()
