"""Linked services of MySQL, MariaDB, Oracle and MongoDB."""

from typing import Any

from sqlpipe.adf.live.service import Service
from sqlpipe.spec.errors import Unsupported

_SIGN_IN = {"host": "server host", "port": "port", "user": "username userid uid user", "password": "password pwd"}
_MYSQL_KEYS = _SIGN_IN | {
    "database": "database db",
    "ssl_mode": "sslmode",
    "ssl_cert": "sslcert",
    "ssl_key": "sslkey",
    "connect_timeout": "connectiontimeout",
    "zero_dates_as_null": "convertzerodatetime",
    "tinyint_as_boolean": "treattinyasboolean",
}
_MYSQL_TUNING = "driverversion usesystemtruststore allowzerodatetime guidformat commandtimeout"
_MYSQL_TLS = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_ORACLE_KEYS = _SIGN_IN | {"host": "host", "dsn": "server", "service": "servicename", "sid": "sid"}
_ORACLE_KEYS |= {"protocol": "encryptionmethod"}
_ORACLE_TUNING = """arraysize enablebulkload fetchsize initiallobfetchsize statementcachesize supportv1datatypes
    fetchtswtzastimestamp encryptiontypesclient cryptochecksumtypesclient"""


def mysql(service: Service) -> dict[str, Any]:
    keys = service.basic_login(_MYSQL_KEYS, _MYSQL_TUNING.split())
    if "ssl_mode" in keys:
        # ADF has the modes by number, and its connection strings by name.
        modes = {word: mode for number, mode in enumerate(_MYSQL_TLS) for word in (str(number), mode.replace("_", ""))}
        modes |= {"none": "disabled", "verifyfull": "verify_identity"}
        keys["ssl_mode"] = modes.get(str(keys["ssl_mode"]).lower(), keys["ssl_mode"])
    return {"type": "mysql", **keys}


def oracle(service: Service) -> dict[str, Any]:
    keys = service.basic_login(_ORACLE_KEYS, _ORACLE_TUNING.split())
    for name in ("encryptionClient", "cryptoChecksumClient"):
        if str(service.take(name)).lower() == "required" and "tcps" not in str(keys.get("dsn")).lower():
            raise Unsupported(f"{service.where} requires Oracle's own {name}, which its driver lacks; use TLS")
    return {"type": "oracle", **keys, "protocol": "tcp" if str(keys.get("protocol", 0)) == "0" else "tcps"}


def mongodb(service: Service) -> dict[str, Any]:
    service.take("driverVersion", "isServerVersionAbove32")
    keys = service.renamed(url="connectionString", database="database")
    service.need_credential(keys.get("url"))
    return {"type": "mongodb", **keys}
