"""What a model's config means for where its rows go, and how they are written."""

import glob
import re
from typing import Any

from sqlpipe.project.sql_files import Needs
from sqlpipe.spec.datasets import Dataset, FileOptions
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.models import ModelConfig
from sqlpipe.spec.writes import Increment, Mode, Write


def exact_path(path: str) -> PathText:
    return PathText(path, glob.escape(path))


def files_of(name: str, config: ModelConfig) -> Dataset | None:
    if config.materialized != "external" and not config.location:
        return None
    options = {key: getattr(config, key) for key in config.model_fields_set & {"connection", *FileOptions.model_fields}}
    location = config.location.text if config.location else f"{name}.{config.format or 'parquet'}"
    return Dataset.parse({"path": exact_path(location), **options})


def write_of(config: ModelConfig, needs: Needs, place: Place, *, is_dbt: bool) -> Write | None:
    policy: dict[str, Any] = {"allow_empty": not config.deletes or config.allow_empty, "owns_table": True}
    strategy, key = config.incremental_strategy, config.unique_key
    is_native = bool(config.model_fields_set & {"cursor", "latest_by", "replace_by", "deletes", "page_size"})
    if config.materialized in ("view", "ephemeral"):
        return None
    if config.materialized == "table" or (config.materialized == "external" and not (is_native or strategy or key)):
        return Write.parse({"mode": "replace", **policy})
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
