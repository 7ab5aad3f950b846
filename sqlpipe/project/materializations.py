"""What a model's config means for where its rows go, and how they are written."""

import glob
import posixpath
import re
from collections.abc import Sequence
from typing import Any, get_args

from sqlpipe.project.configs import Setting
from sqlpipe.project.homes import Home
from sqlpipe.project.sql_files import Needs
from sqlpipe.spec.datasets import Dataset, FileOptions
from sqlpipe.spec.errors import Place, SqlpipeError, nearest, unsupported
from sqlpipe.spec.expressions import PathText, Unknown
from sqlpipe.spec.models import CopySource, ModelConfig, SeedConfig
from sqlpipe.spec.writes import Increment, Mode, SchemaChange, Write

_KINDS = ("view", "table", "incremental", "ephemeral", "external")
_STRATEGIES = ("append", "merge", "delete+insert", "insert_overwrite")
_SCHEMA_CHANGES = get_args(SchemaChange)
_COPY_OPTIONS = {"partition_by": "partition_by", "delimiter": "delimiter", "header": "header", "format": "format"}
# These change how files are laid down, and none of their rows.
_COPY_OPTIONS |= dict.fromkeys(("overwrite", "overwrite_or_ignore", "row_group_size", "codec", "compression"), "")
_SERVER_TYPES = {"jsonb": "JSON", "bit": "BOOLEAN", "datetime2": "TIMESTAMP", "varchar(max)": "VARCHAR"}


def exact_path(path: str) -> PathText:
    return PathText(path, glob.escape(path))


def usable(settings: Sequence[Setting], home: Home) -> list[Setting]:
    """A model's settings, less those that dbt's adapters for other databases read under names that sqlpipe uses."""
    last = {key: (value, place) for key, value, place in settings}
    kind, place = last.get("materialized", ("view", None))
    strategy, spot = last.get("incremental_strategy", (None, None))
    is_custom = home.naming.is_dbt or any(name == kind for _, name in home.macros.materializations)
    if isinstance(kind, str) and kind not in _KINDS and not isinstance(kind, Unknown) and is_custom:
        raise unsupported(f"the materialization '{kind}'", place, nearest(kind, _KINDS))
    is_foreign = strategy not in (*_STRATEGIES, None, "default") and not isinstance(strategy, Unknown)
    if kind == "incremental" and is_foreign and (home.naming.is_dbt or strategy == "microbatch"):
        raise unsupported(f"the incremental strategy '{strategy}'", spot, nearest(strategy, _STRATEGIES))
    if not home.naming.is_dbt:
        return list(settings)
    idle = set[str]()
    change, spot = last.get("on_schema_change", (None, None))
    if change and change not in _SCHEMA_CHANGES and not isinstance(change, Unknown):
        if kind == "incremental":
            raise unsupported(f"the on_schema_change '{change}'", spot, nearest(change, _SCHEMA_CHANGES))
        idle.add("on_schema_change")
    if kind != "external" and not (kind == "incremental" and "location" in last):
        idle |= {"location", "connection", "options", "plugin", *FileOptions.model_fields}
        is_partitioned = kind in ("table", "incremental") and home.naming.dialect == "spark"
        if is_partitioned or (kind == "incremental" and strategy == "insert_overwrite"):
            idle.remove("partition_by")
    if is_foreign or strategy == "default" or (strategy == "insert_overwrite" and kind != "incremental"):
        idle.add("incremental_strategy")
    if last.get("engine", (None,))[0] != "duckdb":
        idle.add("engine")
    if "cursor" not in last:
        idle.add("lookback")
    kept = [setting for setting in settings if setting[0] not in idle]
    return [each for setting in kept for each in _file_options(*setting)]


def _file_options(key: str, value: Any, place: Place) -> list[Setting]:
    """dbt-duckdb's `options` are those of DuckDB's COPY."""
    if key != "options" or not isinstance(value, dict):
        return [(key, value, place)]
    if stray := [name for name in value if name not in _COPY_OPTIONS]:
        raise unsupported(f"the option '{stray[0]}'", place, nearest(stray[0], _COPY_OPTIONS))
    return [(own, each, place) for name, each in value.items() if (own := _COPY_OPTIONS[name])]


def files_of(name: str, config: ModelConfig, root: str) -> Dataset | None:
    if config.materialized != "external" and not config.location:
        return None
    options = {key: getattr(config, key) for key in config.model_fields_set & {"connection", *FileOptions.model_fields}}
    usual = name if config.partition_by else f"{name}.{config.format or 'parquet'}"
    location = config.location.text if config.location else posixpath.join(root, usual).removeprefix("./")
    return Dataset.parse(
        {"path": exact_path(location.rstrip("/") + "/" if config.partition_by else location), **options}
    )


def seed_of(place: Place, config: SeedConfig, home: Home) -> CopySource:
    """A dbt project's is typed as dbt would, unless it uses a setting that only sqlpipe has."""
    stated, naming = config.model_fields_set & FileOptions.model_fields.keys(), home.naming
    options = {"columns": config.column_types} | {key: getattr(config, key) for key in stated}
    if naming.is_dbt and stated <= {"delimiter"}:
        is_wide = naming.dialect != "duckdb" or home.functions["flags"].get("duckdb_float_as_double")
        renamed = (
            {"numeric": "DECIMAL(18,3)", "decimal": "DECIMAL(18,3)"} if naming.dialect == "duckdb" else _SERVER_TYPES
        )
        renamed = renamed | ({"float": "DOUBLE"} if is_wide else {})
        types = {name: renamed.get(kind.strip().lower(), kind) for name, kind in config.column_types.items()}
        folds = naming.dialect == "postgres" and not config.quote_columns
        options |= {"format": "dbt_seed_folded" if folds else "dbt_seed", "columns": types}
    return CopySource.parse({"from": Dataset.parse({"path": exact_path(place.file), **options})})


def write_of(config: ModelConfig, needs: Needs, place: Place, *, is_dbt: bool) -> Write | None:
    policy: dict[str, Any] = {"allow_empty": not config.deletes or config.allow_empty, "owns_table": True}
    strategy, key = config.incremental_strategy, config.unique_key
    policy["partition_by"] = config.partition_by
    is_native = bool(config.model_fields_set & {"cursor", "latest_by", "replace_by", "deletes", "page_size"})
    if config.materialized in ("view", "ephemeral"):
        return None
    if config.materialized == "table" or (config.materialized == "external" and not (is_native or strategy or key)):
        return Write.parse({"mode": "replace", **policy})
    if strategy == "insert_overwrite":
        return config.write(
            "merge", replace_by=config.partition_by, schema_change=config.on_schema_change or "grow", **policy
        )
    if not is_native and (is_dbt or strategy or needs.asks_if_incremental):
        # dbt's own meaning: NULL keys never match, and delete+insert, its default, lets a key repeat.
        grouping = {} if strategy == "append" else {"unique_key" if strategy == "merge" else "replace_by": key}
        policy |= {"null_keys_match": False, "schema_change": config.on_schema_change or "ignore"}
        policy["increment"] = _increment(config, place) if key and grouping else None
        return Write.parse({"mode": "merge" if key and grouping else "append", **grouping, **policy}, place)
    if stated := _increment_keys(config):
        hint = "It belongs to dbt's strategies: give an 'incremental_strategy', and no 'cursor', 'deletes' or the like."
        raise SqlpipeError(f"'{min(stated)}' has no meaning for this model", place, hint)
    if config.cursor and not (key or config.replace_by or strategy == "append"):
        hint = "Give a 'unique_key', or say incremental_strategy='append' if its rows never change."
        raise SqlpipeError("a model with a 'cursor' must say how to treat rows that it reads again", place, hint)
    if strategy == "delete+insert":
        policy |= {"unique_key": (), "replace_by": config.replace_by or key}
    mode: Mode = "append" if strategy == "append" or not (key or config.replace_by) else "merge"
    return config.write(mode, schema_change=config.on_schema_change or "grow", **policy)


def _increment_keys(config: ModelConfig) -> dict[str, Any]:
    stated = {field.alias or name: getattr(config, name) for name, field in Increment.model_fields.items()}
    stated["incremental_predicates"] = config.other_predicates or config.predicates
    return {key: value for key, value in stated.items() if value}


def _increment(config: ModelConfig, place: Place) -> Increment | None:
    """None if a plain merge or replacement by key will do. As in dbt, only a merge heeds the `merge_` settings."""
    if config.update_columns and config.exclude_columns:
        raise SqlpipeError("'merge_update_columns' cannot go with 'merge_exclude_columns'", place, "Keep one of them.")
    stated = _increment_keys(config)
    has_expression = not all(re.fullmatch(r"\w+", text) for text in config.unique_key)
    is_plain = not stated and (config.incremental_strategy == "merge" or not has_expression)
    return None if is_plain else Increment.parse(stated, place)
