"""Places that hold files and are reached over a network. Each is a module with a `Store`, and a row here."""

import re
from typing import TYPE_CHECKING

from sqlpipe.spec.registry import Registry

if TYPE_CHECKING:
    from sqlpipe.connections.stores.base import Store

STORES: Registry[type["Store"]] = Registry(
    "kind of URL",
    "sqlpipe.stores",
    {
        **dict.fromkeys(("az", "abfs", "abfss", "wasb", "wasbs"), "sqlpipe.connections.stores.blob:Blob [azure]"),
        **dict.fromkeys(("s3", "s3a"), "sqlpipe.connections.stores.s3:S3 [s3]"),
        **dict.fromkeys(("http", "https"), "sqlpipe.connections.stores.http:Http"),
        "sftp": "sqlpipe.connections.stores.sftp:Sftp [sftp]",
    },
    refused=("gs", "gcs", "ftp", "ftps", "adl", "hdfs", "dbfs", "smb"),
)
_AZURE = re.compile(r"https://[^/@]+\.(blob|dfs)\.(core\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn))([/?]|$)")


def scheme_of(path: str) -> str | None:
    """None for a path on this machine. Azure's portal gives https:// for what can also be listed and written."""
    found = re.match(r"([a-zA-Z][a-zA-Z0-9]*)://", path)
    return found and ("az" if _AZURE.match(path) else found[1].lower())
