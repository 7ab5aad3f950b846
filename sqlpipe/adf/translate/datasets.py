"""Datasets, and what an activity's source or sink adds to them."""

from typing import Any

from sqlpipe.adf.exports import Export, Resource
from sqlpipe.adf.exports.arm import Unset
from sqlpipe.adf.stores import NO_MARK, TIME_TYPES
from sqlpipe.adf.translate import services
from sqlpipe.adf.translate.properties import Properties, is_blank, reference, service_of, unwrap, with_secrets, without
from sqlpipe.spec.errors import Unsupported, unsupported

_FORMATS = {"delimitedtext": "csv", "text": "csv", "excel": "excel"} | {
    name: name for name in ("json", "parquet", "avro", "orc", "xml", "binary")
}
_OLDER_FILES = ("azureblob", "azureblobfsfile", "azuredatalakestorefile", "fileshare", "amazons3object", "httpfile")
_DIALECTS = {
    "tsql": ("azuresql", "sqlserver", "sqlmi", "sqldw", "amazonrdsforsqlserver", "warehouse", "datawarehouse"),
    "postgres": ("postgresql", "azurepostgresql", "greenplum", "netezza", "vertica"),
    "mysql": ("mysql", "azuremysql", "mariadb", "azuremariadb"),
    "oracle": ("oracle", "amazonrdsfororacle", "saphana", "db2"),
    "snowflake": ("snowflake",),
    "bigquery": ("googlebigquery",),
    "redshift": ("amazonredshift",),
    "databricks": ("azuredatabricks", "spark", "hive", "lakehouse"),
    "teradata": ("teradata",),
}
_MARKS = {"delimiter": "columnDelimiter", "newline": "rowDelimiter", "quote": "quoteChar", "escape": "escapeChar"}
_TABLE_KEYS = "table tableName entityName objectApiName collectionName collection openHubDestinationName objectName"
_QUERY_KEYS = "sqlReaderQuery query oracleReaderQuery"
_SHARE_KEYS = {
    "names": "partitionNames",
    "column": "partitionColumnName",
    "low": "partitionLowerBound",
    "high": "partitionUpperBound",
}


def dialect_of(type_name: str) -> str | None:
    """The SQL that a dataset or linked service of this type speaks."""
    return next((dialect for dialect, starts in _DIALECTS.items() if type_name.lower().startswith(starts)), None)


def declaration(resource: Resource) -> dict[str, Any]:
    given = Properties(unwrap(resource.properties), f"the dataset '{resource.name}'")
    kind, columns = given.type.lower(), given.take("structure")
    if isinstance(resource.properties.get("type"), Unset):
        raise Unsupported(f"the type of {given.where} is the template parameter '{given.type}', which has no value")
    if kind in ("webtable", "odataresource", "office365table", "iceberg"):
        raise unsupported(f"{given.where} is a {given.type}, which")
    declared = given.inner("parameters").rest()
    defaults = with_secrets({name: (entry or {}).get("defaultValue") for name, entry in declared.items()})
    tree = {"connection": service_of(given.take("linkedServiceName", "linkedService")), "parameters": defaults}
    own = given.inner("typeProperties")
    own.where = given.where
    if on_service := services.declared(kind, own):
        tree |= on_service
    elif kind in _FORMATS:
        tree |= _location(own.inner("location")) | _layout(_FORMATS[kind], own)
    elif kind in _OLDER_FILES:
        layout = own.inner("format")
        tree |= _location(own) | _layout(_FORMATS.get(layout.type.lower().removesuffix("format"), "binary"), layout)
        tree |= without({"compression": _compression(own)}) | {"has_wildcards": True}
        tree |= own.renamed(
            modified_after="modifiedDatetimeStart", modified_before="modifiedDatetimeEnd", wildcard_file="fileFilter"
        )
        tree["columns"] = (
            [column.get("name") for column in columns]
            if isinstance(columns, list) and tree["format"] == "csv"
            else None
        )
    else:
        tree |= own.renamed(schema="schema dataset database", table=_TABLE_KEYS)
        tree["dialect"] = dialect_of(kind) or "none"
    own.finish()
    return without(tree, dialect="tsql")


def _location(location: Properties) -> dict[str, Any]:
    if str(location.take("requestMethod") or "GET").upper() != "GET":
        raise unsupported("reading a file with a POST")
    return location.renamed(
        container="container fileSystem bucketName",
        folder="folderPath",
        file="fileName relativeUrl key",
        prefix="prefix",
    )


def _compression(own: Properties) -> Any:
    packing = own.take("compression", "compressionCodec", "compressionType")
    name = packing.get("type") if isinstance(packing, dict) else packing
    return None if str(name).lower() == "none" else name


def _layout(name: str, own: Properties) -> dict[str, Any]:
    tree = {"format": name, **own.renamed(encoding="encodingName")}
    if name in ("parquet", "avro", "orc"):
        # The codec is inside the file, and changes no row.
        own.take("compressionCodec", "avroCompressionCodec", "avroCompressionLevel", "orcCompressionCodec")
    tree["compression"] = _compression(own)
    if name in ("csv", "excel"):
        tree |= own.renamed(
            header="firstRowAsHeader",
            null_value="nullValue",
            sheet="sheetName",
            sheet_index="sheetIndex",
            range="range",
        )
    if name == "csv":
        marks = {key: own.take(word) for key, word in _MARKS.items()}
        if marks["delimiter"] != "":
            marks["newline"] = marks["newline"] or None
        tree |= {key: NO_MARK if mark == "" else mark for key, mark in marks.items()}
        tree |= own.renamed(skip="skipLineCount")
        own.only(treatEmptyAsNull=True)
    if name == "json":
        tree |= own.renamed(json_layout="filePattern")
    return without(tree, delimiter=",", quote='"', escape="\\", header=False, encoding="UTF-8")


class Uses:
    """Translates references to datasets, and remembers which were used."""

    def __init__(self, export: Export) -> None:
        self.export = export
        self.declarations: dict[str, dict[str, Any]] = {}

    def declared(self, name: str) -> dict[str, Any]:
        if name not in self.declarations:
            self.declarations[name] = declaration(self.export.get("dataset", name))
        return self.declarations[name]

    def dialect(self, service: Any) -> str | None:
        """The SQL that the linked service of this name speaks, if the export has it."""
        found = self.export.find("linkedservice", str(service))
        return dialect_of(str(found.properties.get("type"))) if found else None

    def use(self, named: Any, side: Properties, *, is_sink: bool = False) -> Any:
        """A dataset's name, with its parameters and what this source or sink says of it."""
        if inline := side.take("datasetSettings") or (
            named if isinstance(named, dict) and "typeProperties" in named else None
        ):
            tree = declared = declaration(Resource("dataset", "given inline", inline, ""))
            tree.setdefault("connection", reference(inline.get("linkedService"))[0] or inline.get("type"))
        else:
            name, given = reference(named)
            if not isinstance(name, str) or name.startswith("@"):
                raise Unsupported(
                    "the activity names no dataset" if is_blank(name) else "a dataset's name must be fixed"
                )
            name = self.export.get("dataset", name).name
            declared = self.declared(name)
            tree = {"dataset": name, "with": with_secrets(given)}
        if (on_service := services.used(declared, side, is_sink=is_sink)) is not None:
            tree = tree | on_service
        elif "format" in declared:
            tree = tree | (_file_sink if is_sink else _file_source)(side)
        elif not is_sink:
            tree = tree | _table_source(side, declared)
        tree = without(tree)
        return tree["dataset"] if tree.keys() == {"dataset"} else tree


def _file_source(source: Properties) -> dict[str, Any]:
    store, layout = source.inner("storeSettings"), source.inner("formatSettings")
    if store.type.lower().startswith("http"):
        _location(store)
    tree = store.renamed(
        headers="additionalHeaders",
        wildcard_folder="wildcardFolderPath",
        wildcard_file="wildcardFileName",
        prefix="prefix",
        file_list="fileListPath",
        modified_after="modifiedDatetimeStart",
        modified_before="modifiedDatetimeEnd",
        partitions="enablePartitionDiscovery",
        partition_root="partitionRootPath",
        delete_after="deleteFilesAfterCompletion",
        recursive="recursive",
    )
    tree |= source.renamed(recursive="recursive", skip="skipHeaderLineCount") | layout.renamed(skip="skipLineCount")
    tree |= layout.inner("compressionProperties").renamed(zip_folder="preserveZipFileNameAsFolder")
    source.only(treatEmptyAsNull=True)
    layout.only(validationMode="none", detectDataType=True)
    layout.take("namespaces")
    return without(tree, partitions=False, delete_after=False, recursive=True, skip=0, zip_folder=True)


def _file_sink(sink: Properties) -> dict[str, Any]:
    store, layout = sink.inner("storeSettings"), sink.inner("formatSettings")
    tree = store.renamed(behavior="copyBehavior") | sink.renamed(behavior="copyBehavior", header="blobWriterAddHeader")
    tree |= layout.renamed(extension="fileExtension", json_layout="filePattern", quote_all="quoteAllText")
    tree |= layout.renamed(rows_per_file="maxRowsPerFile", file_prefix="fileNamePrefix")
    return without(tree, behavior="PreserveHierarchy", quote_all=True, json_layout="setOfObjects")


def _table_source(source: Properties, declared: dict[str, Any]) -> dict[str, Any]:
    tree = source.renamed(query=_QUERY_KEYS, procedure="sqlReaderStoredProcedureName")
    if declared.get("dialect") == "none" and "query" in tree:
        raise unsupported(f"the query language of a {source.type}")
    if source.take("partitionOption", "partitionOptions") not in (None, "None") and declared.get("dialect") != "tsql":
        shares = source.inner("partitionSettings").renamed(**_SHARE_KEYS)
        if "names" in shares and "query" not in tree:
            raise unsupported("'partitionNames' with no query")
        tree |= {"shares": shares} if shares and "query" in tree else {}
    arguments = procedure_arguments(source.take("storedProcedureParameters"))
    return tree | ({"arguments": arguments} if "procedure" in tree else {})


def procedure_arguments(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return with_secrets({name: _argument(entry) for name, entry in given.items()})


def _argument(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    value, kind = entry.get("value"), str(entry.get("type"))
    return {"value": value, "type": kind} if kind.lower() in TIME_TYPES and value is not None else value
