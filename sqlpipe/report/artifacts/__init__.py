"""dbt's manifest.json and run_results.json, for the tools that read them."""

import datetime as dt
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlpipe.dbt.context import VERSION
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.report.artifacts import manifest, results
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.models import NewRows
from sqlpipe.spec.runs import Run
from sqlpipe.spec.secrets import Secrets
from sqlpipe.spec.whole_files import write_whole
from sqlpipe.sql.values import bind, string

_NAMES = {"unique_id", "name", "fqn", "package_name", "resource_type", "database", "schema", "alias", "identifier"}
_NAMES |= {"relation_name", "depends_on", "refs", "sources", "path", "original_file_path", "patch_path", "status"}
_NAMES |= {"attached_node", "source_name", "timing", "checksum"}


def write(
    folder: Path, catalog: ProjectCatalog, secrets: Secrets, rendered: Mapping[str, SqlText], run: Run | None = None
) -> list[Path]:
    """`rendered` is the SQL that nodes were built from, by name."""
    compiled = {name: bind(text, catalog.dialect, _label) for name, text in rendered.items()}
    document = manifest.Manifest(catalog, compiled)
    facts = {
        "dbt_version": VERSION,
        "generated_at": results.moment(dt.datetime.now(dt.UTC)),
        "invocation_id": catalog.trees.functions["invocation_id"],
        "env": {},
    }
    own = {"project_name": catalog.layout.name, "adapter_type": catalog.target.type}
    files = {"manifest": {"metadata": _versioned("manifest/v12") | facts | own, **document.sections()}}
    if run:
        files["run_results"] = {"metadata": _versioned("run-results/v6") | facts, **results.of(run, document)}
    folder.mkdir(parents=True, exist_ok=True)
    return [_save(folder / f"{name}.json", each, secrets) for name, each in files.items()]


def _label(value: Dataset | NewRows) -> str:
    return string(value.label) if isinstance(value, Dataset) else "TRUE"


def _versioned(schema: str) -> dict[str, Any]:
    return {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json"}


def _save(file: Path, document: dict[str, Any], secrets: Secrets) -> Path:
    text = json.dumps(document, default=str)
    if secrets.may_occur_in([text.encode()]):
        plain = json.loads(text)
        text = json.dumps(
            {key: each if key.endswith(("metadata", "_map")) else _masked(each, secrets) for key, each in plain.items()}
        )
    write_whole(file, text.encode())
    return file


def _masked(section: Any, secrets: Secrets) -> Any:
    """A node's names stay, since a password such as `postgres` is also the name of much else."""

    def entry(value: Any) -> Any:
        if isinstance(value, dict) and "unique_id" in value:
            return {key: each if key in _NAMES else secrets.mask_all(each) for key, each in value.items()}
        return secrets.mask_all(value)

    if isinstance(section, dict):
        return {key: entry(value) for key, value in section.items()}
    return [entry(value) for value in section] if isinstance(section, list) else section
