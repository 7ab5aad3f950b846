"""An export's linked services as connections, for a target that says `linked_services: live`.

Each type is a row here: a function from its `Service` to the keys that a profile would give, `type` among them.
"""

from collections.abc import Callable, Mapping
from typing import Any

from sqlpipe.adf.exports import Resource
from sqlpipe.adf.live import apis, compute, databases, other_databases, storage
from sqlpipe.adf.live.service import Service
from sqlpipe.adf.scope import Factory
from sqlpipe.adf.translate.properties import without
from sqlpipe.load.state import digest
from sqlpipe.spec.errors import Place, SqlpipeError, unsupported
from sqlpipe.spec.protocols import ConnectionEntry
from sqlpipe.spec.secrets import Secrets

SERVICES: dict[str, Callable[[Service], dict[str, Any]]] = {
    "azuredatabricks": compute.databricks,
    "azurefunction": compute.function,
    "azurekeyvault": apis.key_vault,
    "azuretablestorage": apis.azure_table,
    "restservice": apis.rest,
    **dict.fromkeys(("azureblobstorage", "azurestorage", "azureblobfs"), storage.blob),
    **dict.fromkeys(("amazons3", "amazons3compatible"), storage.s3),
    "httpserver": storage.http,
    "sftp": storage.sftp,
    **dict.fromkeys(("mysql", "azuremysql", "mariadb", "azuremariadb"), other_databases.mysql),
    **dict.fromkeys(("mongodbv2", "mongodbatlas", "cosmosdbmongodbapi"), other_databases.mongodb),
    **dict.fromkeys(("oracle", "amazonrdsfororacle"), other_databases.oracle),
    **dict.fromkeys(("azurepostgresql", "postgresql", "postgresqlv2"), databases.postgres),
    **dict.fromkeys(
        ("sqlserver", "azuresqldatabase", "azuresqlmi", "azuresqldw", "amazonrdsforsqlserver"), databases.sqlserver
    ),
}


def entry(resource: Resource, given: Mapping[str, Any], factory: Factory, secrets: Secrets) -> ConnectionEntry:
    """The connection, with these values for the service's parameters. It contacts only the vaults that it names."""
    place, kind = Place(resource.file), str(resource.properties.get("type"))
    remedy = f"Add a connection named {resource.name} to profiles.yml."
    if kind.lower() not in SERVICES:
        raise unsupported(f"connecting to the {kind} linked service '{resource.name}'", place, remedy)
    try:
        service = Service(resource, given, factory, secrets)
        settings = without(SERVICES[kind.lower()](service))
        service.finish()
    except SqlpipeError as error:
        error.place, error.hint = error.place or place, error.hint or remedy
        raise
    for key, value in settings.items():
        secrets.add_setting(key, value)
    name = f"{resource.name}#{digest(service.parameters)}" if service.parameters else resource.name
    return ConnectionEntry(name, settings.pop("type"), lambda: settings, place)
