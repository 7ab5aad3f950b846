"""The macros through which dbt writes tables. sqlpipe calls none, so a project's own version of one is refused."""

from sqlpipe.dbt.macros import Macros
from sqlpipe.spec.errors import Place, unsupported
from sqlpipe.sql.jinja import NamedMacro

_TABLE = ("create_table_as", "get_create_table_as_sql")
_STRATEGIES = (f"get_incremental_{name}_sql" for name in ("default", "append", "merge", "delete_insert"))
_SNAPSHOT = ("merge_sql", "hash_arguments", "get_time", "staging_table", "timestamp_strategy", "check_strategy")
_BY_MATERIALIZATION = {
    "view": ("create_view_as", "get_create_view_as_sql"),
    "table": _TABLE,
    "incremental": (*_TABLE, *_STRATEGIES, "get_merge_sql", "get_delete_insert_merge_sql"),
    "snapshot": (*_TABLE, "build_snapshot_table", *(f"snapshot_{name}" for name in _SNAPSHOT)),
    "seed": ("create_csv_table", "load_csv_rows"),
    "test": ("get_test_sql",),
}


def refuse_replaced(materialization: str, macros: Macros, place: Place | None) -> None:
    if (macros.root, materialization) in macros.materializations:
        raise unsupported(f"the project's own materialization '{materialization}'", place)
    for name in _BY_MATERIALIZATION.get(materialization, ()) if macros.packages[macros.root] else ():
        for spelling in (name, *(f"{prefix}__{name}" for prefix in macros.prefixes)):
            if isinstance(macro := macros.packages[macros.root].get(spelling), NamedMacro):
                hint = f"It would change how dbt builds a {materialization}."
                raise unsupported(f"a macro in the place of dbt's '{name}'", macro.place, hint)
