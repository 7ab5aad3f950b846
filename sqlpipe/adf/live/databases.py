"""Linked services of databases. The older versions have a connection string, and the newer a key for each setting."""

import re
from typing import Any

from sqlpipe.adf.live.service import Service
from sqlpipe.spec.errors import Unsupported

_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_POSTGRES_KEYS = {
    "host": "server host",
    "port": "port",
    "dbname": "database db",
    "user": "username userid uid user",
    "password": "password pwd",
    "search_path": "schema searchpath",
    "connect_timeout": "connectiontimeout timeout",
    "sslcert": "sslcertificate",
    "sslkey": "sslkey",
    "sslpassword": "sslpassword",
    "sslmode": "sslmode",
}
_POSTGRES_TUNING = ("pooling", "commandtimeout", "readbuffersize", "logparameters", "trustservercertificate")
_ODBC_TLS = ("encryptionmethod", "em", "validateservercertificate", "vsc")
_SQL_SERVER_TUNING = """commandTimeout connectRetryCount connectRetryInterval loadBalanceTimeout maxPoolSize
    minPoolSize multipleActiveResultSets packetSize pooling credential"""
_SQL_SERVER_SIGN_INS = {
    "sql": None,
    "serviceprincipal": "service_principal",
    "systemassignedmanagedidentity": "default",
    "userassignedmanagedidentity": "default",
}


def postgres(service: Service) -> dict[str, Any]:
    keys = service.basic_login(_POSTGRES_KEYS, _POSTGRES_TUNING, *_ODBC_TLS)
    words = {name: keys.pop(name) for name in _ODBC_TLS if name in keys}
    if "sslmode" in keys:
        keys["sslmode"] = _ssl_mode(str(keys["sslmode"]))
    elif (method := words.get("encryptionmethod", words.get("em", "0"))) != "0":
        is_verified = words.get("validateservercertificate", words.get("vsc", "0")) == "1"
        keys["sslmode"] = "verify-full" if is_verified else "prefer" if method == "6" else "require"
    return {"type": "postgres", **keys}


def _ssl_mode(given: str) -> str:
    """ADF has libpq's modes by number, and its connection strings by name."""
    for number, mode in enumerate(_SSL_MODES):
        if given.lower().replace("-", "") in (str(number), mode.replace("-", "")):
            return mode
    raise Unsupported(f"the sslMode '{given}' is not one of ADF's")


def sqlserver(service: Service) -> dict[str, Any]:
    service.take(*_SQL_SERVER_TUNING.split())
    keys = service.principal() | service.renamed(
        connection_string="connectionString",
        host="server",
        database="database",
        user="userName",
        password="password",
        encrypt="encrypt",
        trust_cert="trustServerCertificate",
        host_name_in_certificate="hostNameInCertificate",
        application_intent="applicationIntent",
        multi_subnet_failover="multiSubnetFailover",
        login_timeout="connectTimeout",
    )
    if "encrypt" in keys:
        word = str(keys["encrypt"]).lower()
        keys["encrypt"] = {"mandatory": "true", "optional": "false"}.get(word, word)
    text = str(keys.get("connection_string", "")).replace(" ", "")
    # An older Azure SQL service says that it signs in as the factory only by naming no user.
    has_user = "user" in keys or re.search(r"(?i)(^|;)(userid|uid|user|authentication)=", text)
    usual = "serviceprincipal" if "client_id" in keys else "sql" if has_user else "systemassignedmanagedidentity"
    if (kind := service.sign_in(*_SQL_SERVER_SIGN_INS, default=usual)) == "sql":
        service.need_credential(keys.get("password") or re.search(r"(?i)(^|;)(password|pwd)=[^;]", text))
    return {"type": "sqlserver", "authentication": _SQL_SERVER_SIGN_INS[kind], **keys}
