"""The four built-in tests. Each is a SELECT of what is wrong."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlpipe.project import configs, yaml
from sqlpipe.spec.base import Spec, Text, fields_by_key
from sqlpipe.spec.errors import Place, SqlpipeError, nearest, unsupported
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.models import TestConfig
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import plain_text

_TARGET = re.compile(r"""(?:\{\{)?\s*(ref|source)\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]+)['"]\s*)?\)\s*(?:\}\})?""")
_CONFIG_KEYS = (*fields_by_key(TestConfig), *TestConfig.unsupported_keys, *TestConfig.inert_keys)


class Check(Spec):
    column_name: Text

    @property
    def column(self) -> str:
        """Quoted if it is a name, which may be a reserved word; otherwise an expression, as dbt allows."""
        is_name = re.fullmatch(r"[\w ]+", self.column_name) and not re.search(
            r"(?i)\b(case|is|and|or)\b.", self.column_name
        )
        return quote(self.column_name) if is_name else self.column_name

    @property
    def other(self) -> str | None:
        """A second node that the test reads."""
        return None

    @property
    def label(self) -> list[str]:
        return []

    def select(self, rows: SqlText, relation: Callable[[str], SqlText]) -> SqlText:
        return SqlText.join("SELECT * FROM ", rows, f" AS m WHERE {self.column} IS NULL")


class Unique(Check):
    def select(self, rows: SqlText, relation: Callable[[str], SqlText]) -> SqlText:
        tally = f" AS m WHERE {self.column} IS NOT NULL GROUP BY {self.column} HAVING count(*) > 1"
        return SqlText.join(f"SELECT {self.column}, count(*) AS times FROM ", rows, tally)


class AcceptedValues(Check):
    values: list[Any]
    quote: bool = True

    @property
    def label(self) -> list[str]:
        return [plain_text(value) for value in self.values]

    def select(self, rows: SqlText, relation: Callable[[str], SqlText]) -> SqlText:
        # A NULL in the list would make NOT IN hold for no row.
        listed = [plain_text(value) for value in self.values if value is not None]
        return SqlText.join(
            f"SELECT {self.column}, count(*) AS times FROM ",
            rows,
            f" AS m WHERE {self.column} IS NOT NULL AND {self.column} NOT IN ",
            Value(listed) if self.quote or not listed else f"({', '.join(listed)})",
            f" GROUP BY {self.column}",
        )


class Relationships(Check):
    to: Text
    field: Text

    @property
    def other(self) -> str:
        if not (named := _TARGET.fullmatch(self.to.strip())):
            raise SqlpipeError("'to' must name a model or a source", hint="Write it as ref('customers').")
        return f"source:{named[2]}.{named[3]}" if named[1] == "source" else named[3] or named[2]

    @property
    def label(self) -> list[str]:
        return [self.field, self.to]

    def select(self, rows: SqlText, relation: Callable[[str], SqlText]) -> SqlText:
        return SqlText.join(
            f"SELECT * FROM (SELECT {self.column} AS orphan FROM ",
            rows,
            " AS m) AS child WHERE orphan IS NOT NULL AND NOT EXISTS (",
            f"SELECT 1 FROM (SELECT {Check(column_name=self.field).column} AS wanted FROM ",
            relation(self.other),
            " AS p) AS parent WHERE wanted = orphan)",
        )


CHECKS: dict[str, type[Check]] = {
    "unique": Unique,
    "not_null": Check,
    "accepted_values": AcceptedValues,
    "relationships": Relationships,
}


@dataclass(frozen=True)
class GenericTest:
    name: str
    model: str
    check: Check
    settings: list[configs.Setting]
    place: Place
    kind: str

    def select(self, where: SqlText | None, relation: Callable[[str], SqlText]) -> SqlText:
        rows = relation(self.model)
        return self.check.select(
            SqlText.join("(SELECT * FROM ", rows, " AS w WHERE ", where, "\n)") if where else rows, relation
        )


def read(tree: Any, place: Place, model: str, column: str | None, render: Callable[[Any, Place], Any]) -> GenericTest:
    if isinstance(tree, dict) and "test_name" in tree:
        kind, given = tree["test_name"], {key: value for key, value in tree.items() if key != "test_name"}
    elif isinstance(tree, dict) and len(tree) == 1:
        kind = next(iter(tree))
        given, place = dict(yaml.mapping(tree[kind], place / kind, "a test's settings")), place / kind
    elif isinstance(tree, str):
        kind, given = tree, {}
    else:
        raise SqlpipeError("a test is a name, or a name with its settings indented under it", place)
    if kind not in CHECKS:
        raise unsupported(f"the test '{kind}'", place, f"{nearest(kind, CHECKS)} Any other test can be an SQL file.")
    name = given.pop("name", None)
    settings = [(key, given.pop(key), place / key) for key in list(given) if key in _CONFIG_KEYS]
    settings += configs.settings_of(
        yaml.mapping(given.pop("config", None), place / "config", "'config'"), place / "config"
    )
    given |= yaml.mapping(given.pop("arguments", None), place / "arguments", "'arguments'")
    arguments = {key: value if key == "to" else render(value, place / key) for key, value in given.items()}
    check = CHECKS[kind].parse({"column_name": column} | arguments, place)
    subject = f"source_{kind}_{model.removeprefix('source:')}" if model.startswith("source:") else f"{kind}_{model}"
    words = "__".join(re.sub(r"\W+", "_", word.strip('"')) for word in (check.column_name, *check.label))
    settings = [(key, value if key == "where" else render(value, spot), spot) for key, value, spot in settings]
    return GenericTest(str(name or f"{subject.replace('.', '_')}_{words}"), model, check, settings, place, kind)
