"""dbt's own macros that projects call, other than the cross-database ones and the tests."""

import datetime as dt
import json
from collections.abc import Callable, Mapping
from typing import Any

from sqlpipe.dbt.adapter import Adapter
from sqlpipe.dbt.relations import Relation
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql import jinja

_ADAPTERS = (
    "alter_column_type check_schema_exists create_schema drop_relation drop_schema get_column_schema_from_query "
    "get_columns_in_query get_columns_in_relation load_relation rename_relation run_query statement truncate_relation"
)


def _name(name: str) -> Any:
    return jinja.current().names[name]


def default_schema(custom: Any, target: Mapping[str, Any]) -> str:
    return f"{target['schema']}_{str(custom).strip()}" if custom else str(target["schema"])


class _Library:
    def __init__(self, adapter: Adapter, dialect: str) -> None:
        self._adapter, self._dialect = adapter, dialect

    def generate_schema_name(self, custom_schema_name: Any = None, node: Any = None) -> str:
        return default_schema(custom_schema_name, _name("target"))

    def generate_schema_name_for_env(self, custom_schema_name: Any, node: Any = None) -> str:
        target = _name("target")
        return str(custom_schema_name if custom_schema_name and target["name"] == "prod" else target["schema"]).strip()

    def generate_alias_name(self, custom_alias_name: Any = None, node: Any = None) -> str:
        version = node and node.get("version")
        return str(custom_alias_name or node["name"] + f"_v{version}".replace(".", "_") * bool(version)).strip()

    def generate_database_name(self, custom_database_name: Any = None, node: Any = None) -> str:
        return str(custom_database_name or _name("target")["database"])

    def should_full_refresh(self) -> bool:
        own = _name("config").get("full_refresh")
        return bool(_name("flags").FULL_REFRESH if own in (None, "") else own)

    def should_store_failures(self) -> bool:
        own = _name("config").get("store_failures")
        return bool(_name("flags").STORE_FAILURES if own in (None, "") else own)

    def set_sql_header(self, config: Any, caller: Callable[[], str]) -> str:
        return str(config.set("sql_header", caller()))

    def make_hook_config(self, sql: str, inside_transaction: bool) -> str:
        return json.dumps({"sql": sql, "transaction": inside_transaction})

    def before_begin(self, sql: str) -> str:
        return self.make_hook_config(sql, False)

    after_commit = before_begin

    def in_transaction(self, sql: str) -> str:
        return self.make_hook_config(sql, True)

    def load_cached_relation(self, relation: Relation) -> Relation | None:
        return self._adapter.load_relation(relation)

    def get_or_create_relation(self, database: Any, schema: Any, identifier: Any, type: Any) -> tuple[bool, Relation]:
        found = self._adapter.get_relation(database, schema, identifier)
        return found is not None, found or Relation.create(database, schema, identifier, type)

    def drop_relation_if_exists(self, relation: Relation | None) -> str:
        return self._adapter.drop_relation(relation) if relation else ""

    def make_intermediate_relation(self, base_relation: Relation, suffix: str = "__dbt_tmp") -> Relation:
        return base_relation.replace_path(identifier=base_relation.name + suffix)

    def make_temp_relation(self, base_relation: Relation, suffix: str = "__dbt_tmp") -> Relation:
        return Relation("#" * (self._dialect == "tsql") + base_relation.name + suffix)

    def make_backup_relation(
        self, base_relation: Relation, backup_relation_type: str, suffix: str = "__dbt_backup"
    ) -> Relation:
        return self.make_intermediate_relation(base_relation, suffix).incorporate(type=backup_relation_type)

    def create_table_as(self, temporary: bool, relation: Relation, compiled_code: str, language: str = "sql") -> str:
        name, sql = Relation(relation.name) if temporary else relation, jinja.printed(compiled_code)
        if self._dialect == "tsql":
            return f"SELECT * INTO {name} FROM (\n{sql}\n) AS q;"
        return f"CREATE {'TEMPORARY ' * bool(temporary)}TABLE {name} AS (\n{sql}\n);"

    get_create_table_as_sql = create_table_as

    def create_view_as(self, relation: Relation, sql: str) -> str:
        return f"CREATE VIEW {relation} AS\n{jinja.printed(sql)}\n;"

    get_create_view_as_sql = create_view_as

    def get_empty_subquery_sql(self, select_sql: str, select_sql_header: str | None = None) -> str:
        return f"{select_sql_header or ''}\nSELECT * FROM (\n{jinja.printed(select_sql)}\n) AS q WHERE 1 = 0"

    def get_limit_subquery_sql(self, sql: str, limit: int) -> str:
        rows = f"* FROM (\n{jinja.printed(sql)}\n) AS q"
        return f"SELECT TOP {limit} {rows}" if self._dialect == "tsql" else f"SELECT {rows} LIMIT {limit}"

    def get_quoted_csv(self, column_names: list[str]) -> str:
        return ", ".join(map(self._adapter.quote, column_names))

    def get_true_sql(self) -> str:
        return "1 = 1"

    def is_core_v2(self) -> bool:
        return False

    def information_schema_name(self, database: str | None) -> str:
        return f"{database}.information_schema" if database and self._dialect == "tsql" else "information_schema"

    def list_schemas(self, database: str | None) -> list[list[str]]:
        return [[name] for name in self._adapter.list_schemas(database)]

    def py_current_timestring(self) -> str:
        return str(_name("now")().strftime("%Y%m%d%H%M%S%f"))

    def convert_datetime(self, date_str: Any, date_fmt: str) -> dt.datetime:
        return dt.datetime.strptime(str(date_str), date_fmt)

    def dates_in_range(
        self, start_date_str: Any, end_date_str: Any = None, in_fmt: str = "%Y%m%d", out_fmt: str | None = "%Y%m%d"
    ) -> list[Any]:
        start, end = (self.convert_datetime(each, in_fmt) for each in (start_date_str, end_date_str or start_date_str))
        if end < start:
            raise SqlpipeError(f"the range of dates starts at {start}, which is after its end")
        days = [start + dt.timedelta(days) for days in range((end - start).days + 1)]
        return [day.strftime(out_fmt) for day in days] if out_fmt else days

    def partition_range(self, raw_partition_date: Any, date_fmt: str = "%Y%m%d") -> list[Any]:
        start, _, end = str(raw_partition_date).partition(",")
        return self.dates_in_range(start, end, date_fmt)


def macros(adapter: Adapter, dialect: str) -> dict[str, Callable[..., Any]]:
    library = _Library(adapter, dialect)
    found = {name: getattr(library, name) for name in vars(_Library) if not name.startswith("_")}
    return found | {name: getattr(adapter, name) for name in _ADAPTERS.split()}
