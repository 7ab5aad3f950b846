"""The few things that DuckDB and Postgres spell differently. All else is written once, in SQL that both read."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.types import MONEY, Type
from sqlpipe.sql.values import string

_STORAGE = {
    "null": "INTEGER",
    "bit": "BOOLEAN",
    "smallint": "SMALLINT",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "real": "REAL",
    "float": "DOUBLE PRECISION",
    "date": "DATE",
    "time": "TIME",
    "datetimeoffset": "TIMESTAMPTZ",
    "uniqueidentifier": "UUID",
}
_ICU = 'COLLATE "und-x-icu"'
_SPELLINGS = {
    "tinyint": ("UTINYINT", "SMALLINT"),
    "binary": ("BLOB", "BYTEA"),
    "row id": ("{0}.rowid", "CAST({0}.ctid AS TID)"),
    "raise": ("error({0})", "CAST(CAST({0} || left(coalesce(CAST({1} AS TEXT), ''), 0) AS INTEGER) AS TEXT)"),
    "raise by a cast": ("CAST(CAST({0} AS INTEGER) AS TEXT)", None),
    "quotient": ("({0} // {1})", "({0} / {1})"),
    "lower": ("lower({0})", f'(lower({{0}} {_ICU}) COLLATE "default")'),
    "upper": ("upper({0})", f'(upper({{0}} {_ICU}) COLLATE "default")'),
    "unaccented": ("strip_accents({0})", r"regexp_replace(normalize({0}, NFD), '[\u0300-\u036f]', '', 'g')"),
    "alphabetical": ("icu_sort_key({0}, 'en')", f"({{0}} {_ICU})"),
    "by code point": ("{0}", '({0} COLLATE "C")'),
    "any text": ("min({0})", '(min({0} COLLATE "C") COLLATE "default")'),
    "first text": ("arg_min({0}, {1}){2}", f'(min({{0}} {_ICU}){{2}} COLLATE "default")'),
    "last text": ("arg_max({0}, {1}){2}", f'(max({{0}} {_ICU}){{2}} COLLATE "default")'),
    "matches": ("regexp_matches({0}, {1})", "({0} ~ {1})"),
    "group": ("nullif(regexp_extract({0}, {1}, 1), '')", "nullif((regexp_match({0}, {1}))[1], '')"),
    "replace any case": (
        "regexp_replace({0}, {1}, {2}, 'gi')",
        f"(regexp_replace({{0}} {_ICU}, {{1}}, {{2}}, 'gi') COLLATE \"default\")",
    ),
    "split": ("string_split({0}, {1})", "CASE WHEN {0} = '' THEN ARRAY[''] ELSE string_to_array({0}, {1}) END"),
    "each character": (
        "array_to_string(list_transform(regexp_extract_all({0}, '(?s).'), lambda ch: {1}), '')",
        "array_to_string(ARRAY(SELECT {1} FROM unnest(string_to_array({0}, NULL)) AS each(ch)), '')",
    ),
    "scientific": ("printf('%.{1}e', {0})", "ltrim(to_char({0}, '9.' || repeat('9', {1}) || 'EEEE'))"),
    "time text": ("strftime({0}, {1})", "to_char({0}, {1})"),
    "microseconds": ("epoch_us({0})", "CAST(extract(epoch FROM {0}) * 1000000 AS BIGINT)"),
    "span": ("to_microseconds(CAST({0} AS BIGINT))", "({0}) * INTERVAL '1 microsecond'"),
    "now": ("now()", "statement_timestamp()"),
    "hex": ("hex({0})", "upper(encode({0}, 'hex'))"),
    "from hex": ("unhex({0})", "decode({0}, 'hex')"),
    "utf-8": ("encode({0})", "convert_to({0}, 'UTF8')"),
    "MD5": ("unhex(md5({0}))", "decode(md5({0}), 'hex')"),
    "SHA1": ("unhex(sha1({0}))", None),
    "SHA2_256": ("unhex(sha256({0}))", "sha256({0})"),
    "SHA2_512": (None, "sha512({0})"),
    "xor": ("xor({0}, {1})", "({0} # {1})"),
    "IGNORE NULLS": ("{0} IGNORE NULLS", None),
    "PERCENTILE_CONT": ("quantile_cont({0}, {1})", None),
    "PERCENTILE_DISC": ("quantile_disc({0}, {1})", None),
    "ISJSON": ("json_valid({0})", None),
    "json at": ("json_extract({0}, {1})", "(CAST({0} AS JSON) #> {1})"),
    "json text": ("json_extract_string({0}, '$')", "({0} #>> '{{}}')"),
    "json members": (
        "SELECT j.key, j.value FROM json_each({0}) AS j WHERE json_type({0}) IN ('ARRAY', 'OBJECT')",
        "SELECT * FROM json_each(CASE json_typeof({0}) WHEN 'object' THEN {0} END) UNION ALL "
        "SELECT CAST(n - 1 AS TEXT), v FROM json_array_elements(CASE json_typeof({0}) WHEN 'array' THEN {0} END) "
        "WITH ORDINALITY AS j(v, n)",
    ),
    "generated": ("VIRTUAL", "STORED"),
}


@dataclass(frozen=True)
class Engine:
    dialect: str
    first_weekday: int = 7
    """SET DATEFIRST, where Monday is 1."""
    is_ordering_a_window: bool = False
    """DuckDB allows no error() there."""

    @property
    def is_duckdb(self) -> bool:
        return self.dialect == "duckdb"

    def __call__(self, what: str, *arguments: object) -> str:
        if (template := _SPELLINGS[what][not self.is_duckdb]) is None:
            raise refuse(f"{what} on {self.dialect}")
        return template.format(*arguments)

    def storage(self, kind: Type) -> str:
        if kind.name == "decimal" or kind.name in MONEY:
            return f"DECIMAL({kind.digits}, {kind.scale})"
        if kind.is_binary or kind.name == "tinyint":
            return self("binary" if kind.is_binary else "tinyint")
        return _STORAGE.get(kind.name, "TEXT" if kind.is_text else "TIMESTAMP" if kind.is_time else kind.name)

    def cast(self, sql: str, kind: Type) -> str:
        return f"CAST({sql} AS {self.storage(kind)})"

    def fail(self, number: int, message: str, witness: str, kind: Type, shown: str = "") -> str:
        """Raises an error for the row at hand. `witness` varies with the row, so that no planner raises it early."""
        pieces = f" || CAST({shown or witness} AS TEXT) || ".join(
            map(string, f"<tsql {number}>{message}</tsql>".split("{}"))
        )
        way = "raise by a cast" if self.is_duckdb and self.is_ordering_a_window else "raise"
        return self.cast(self(way, pieces, witness), kind)

    def let(self, bindings: Mapping[str, str], body: str) -> str:
        """Works out each binding once. The body reads `a.b` for the binding of that name."""
        record = next(iter(bindings)).partition(".")[0]
        fields = {name.partition(".")[2]: sql for name, sql in bindings.items()}
        if self.is_duckdb:
            packed = ", ".join(f"{name} := {sql}" for name, sql in fields.items())
            return f"list_transform([struct_pack({packed})], lambda {record}: {body})[1]"
        selected = ", ".join(f"{sql} AS {name}" for name, sql in fields.items())
        return f"(SELECT {body} FROM (SELECT {selected} OFFSET 0) AS {record})"
