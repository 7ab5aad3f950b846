"""Where a script says that a source or sink is, as the keys of an ADF dataset."""

from typing import Any
from urllib.parse import urlencode

from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.stores import NO_MARK, REST

_FORMATS = {"delimited": "csv"} | {name: name for name in ("json", "parquet", "avro", "orc", "excel", "xml", "delta")}
_TABLES = ("table", "query", "sp", "procedure", "document", "inline")
_KEYS = {
    "container": "container fileSystem bucketName",
    "folder": "folderPath",
    "file": "fileName",
    "delimiter": "columnDelimiter",
    "newline": "rowDelimiter",
    "quote": "quoteChar",
    "escape": "escapeChar",
    "header": "columnNamesAsHeader firstRowAsHeader",
    "null_value": "nullValue",
    "encoding": "encodingName",
    "skip": "skipLines",
    "sheet": "sheetName",
    "sheet_index": "sheetIndex",
    "range": "range",
    "schema": "schemaName database",
    "table": "tableName",
    "compression": "compressionType compressionCodec",
}


def request(step: Building) -> dict[str, Any]:
    """What a source asks of an API."""
    answer = step.option("responseFormat", {})
    if (kind := answer.get("type", "json")) != "json":
        raise NotBuilt(f"an API that answers in {kind}")
    path, query = step.option("entity", ""), urlencode(step.option("queryParameters", {}))
    keys = {"method": "httpMethod", "headers": "headers", "body": "body", "pagination": "paginationRules"}
    found = {key: step.option(name) for key, name in keys.items()}
    found |= {"url": path + f"{'&' if '?' in path else '?'}{query}" * bool(query)}
    found |= {"request_timeout": step.option("timeout"), "interval": step.option("requestInterval", 0) / 1000}
    return {key: value for key, value in found.items() if value}


def settings(step: Building, **more: str) -> dict[str, Any]:
    """`more` names the further options of a source or of a sink."""
    found = {}
    for key, names in (_KEYS | more).items():
        if given := [value for name in names.split() if (value := step.option(name)) is not None]:
            found[key] = given[0] or NO_MARK if key in ("delimiter", "quote", "escape") else given[0]
    kind = step.option("format", "table")
    if kind == REST and step.step.operation == "source":
        return found | {"format": REST}
    if kind not in (*_FORMATS, *_TABLES):
        raise NotBuilt(
            f"the format '{kind}'", "Land the data in files or a database, or give the activity a substitute."
        )
    if kind in ("parquet", "avro", "orc", "delta"):
        # The codec is inside the file, and changes no row.
        found.pop("compression", None)
    if kind == "delta" and "table" in found:
        found["folder"] = f"Tables/{found.pop('table')}"
    if "procedure" in found and "schema" in found:
        found["procedure"] = f"[{found.pop('schema')}].[{found['procedure']}]"
    if kind == "document" and "container" in found:
        found["table"] = found.pop("container")
    return found | ({"format": _FORMATS[kind]} if kind in _FORMATS else {})
