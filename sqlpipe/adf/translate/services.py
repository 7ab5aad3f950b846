"""The properties of REST, Azure Table and MongoDB datasets, sources and sinks."""

from typing import Any

from sqlpipe.adf.stores import MONGODB, ODATA, REST
from sqlpipe.adf.translate.properties import Properties, with_secrets, without


def declared(kind: str, own: Properties) -> dict[str, Any] | None:
    """None for a dataset of any other type."""
    if kind == "restresource":
        return {"format": REST, **own.renamed(url="relativeUrl"), **_request(own)}
    if kind in ("mongodbv2collection", "mongodbatlascollection", "cosmosdbmongodbapicollection"):
        return {"dialect": MONGODB, **own.renamed(table="collection")}
    return {"dialect": ODATA, **own.renamed(table="tableName")} if kind == "azuretable" else None


def used(declaration: dict[str, Any], side: Properties, *, is_sink: bool) -> dict[str, Any] | None:
    if declaration.get("format") == REST:
        tree = _request(side) | side.renamed(request_timeout="httpRequestTimeout", interval="requestInterval")
        if is_sink and str(tree.get("interval")).isdecimal():
            tree["interval"] = f"{tree['interval']} ms"
        tree |= side.renamed(batch_size="writeBatchSize", compression="httpCompressionType")
        return without(tree, compression="none", batch_size=10_000, request_timeout="00:01:40")
    if declaration.get("dialect") == MONGODB:
        side.take("batchSize")
        methods = side.inner("cursorMethods").renamed(project="project", sort="sort", skip="skip", limit="limit")
        return without(side.renamed(filter="filter") | {"cursor_methods": methods})
    if declaration.get("dialect") != ODATA:
        return None
    tree = side.renamed(
        filter="azureTableSourceQuery",
        may_be_missing="azureTableSourceIgnoreTableNotFound",
        partition_key="azureTablePartitionKeyName",
        default_partition="azureTableDefaultPartitionKeyValue",
        row_key="azureTableRowKeyName",
        insert_type="azureTableInsertType",
    )
    return without(tree, may_be_missing=False, insert_type="merge")


def _request(given: Properties) -> dict[str, Any]:
    """An older export has these in its dataset."""
    tree = given.renamed(method="requestMethod", body="requestBody", pagination="paginationRules")
    return without(tree | {"headers": with_secrets(given.take("additionalHeaders"))})
