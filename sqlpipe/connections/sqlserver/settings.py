"""A connection's keys, and the driver's connection string that they make."""

import re
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from sqlpipe.connections.keywords import read_keywords
from sqlpipe.spec.base import Keys, Seconds, Spec, Text

_SYNONYMS = {"server": "host", "dbname": "database", "username": "user", "UID": "user", "PWD": "password"}
_SYNONYMS |= {"client_id": "user", "client_secret": "password", "trust_server_certificate": "trust_cert"}

# Keywords of ADO.NET and ODBC, without their spaces.
_OWN_KEYWORDS = {
    **dict.fromkeys(("server", "datasource", "address", "addr", "networkaddress"), "host"),
    **dict.fromkeys(("database", "initialcatalog"), "database"),
    **dict.fromkeys(("userid", "uid", "user"), "user"),
    **dict.fromkeys(("password", "pwd"), "password"),
    **dict.fromkeys(("connecttimeout", "connectiontimeout", "timeout"), "login_timeout"),
    **dict.fromkeys(("integratedsecurity", "trusted_connection"), "windows_login"),
    "authentication": "authentication",
    "encrypt": "encrypt",
    "trustservercertificate": "trust_cert",
    "hostnameincertificate": "host_name_in_certificate",
    "applicationintent": "application_intent",
    "multisubnetfailover": "multi_subnet_failover",
}
_INERT_KEYWORDS = {"driver", "persistsecurityinfo", "multipleactiveresultsets", "pooling", "minpoolsize", "maxpoolsize"}
_INERT_KEYWORDS |= {"applicationname", "app", "workstationid", "packetsize", "commandtimeout", "connectretrycount"}
_INERT_KEYWORDS |= {"connectretryinterval", "connectionlifetime", "loadbalancetimeout", "enlist"}
_WORDS = {"mandatory": "true", "optional": "false", "sspi": "true"}

_SIGN_INS = {
    "sql": None,
    "sqlpassword": None,
    "serviceprincipal": "ActiveDirectoryServicePrincipal",
    "managedidentity": "ActiveDirectoryMSI",
    "msi": "ActiveDirectoryMSI",
    "default": "ActiveDirectoryDefault",
    "auto": "ActiveDirectoryDefault",
    "interactive": "ActiveDirectoryInteractive",
    "devicecode": "ActiveDirectoryDeviceCode",
    "devicecodeflow": "ActiveDirectoryDeviceCode",
    "password": "ActiveDirectoryPassword",
    "integrated": "ActiveDirectoryIntegrated",
}


class SqlServerSettings(Spec):
    # A service principal's tenant is the one that the server names.
    inert_keys: ClassVar[Keys] = ("driver", "tenant_id")
    unsupported_keys: ClassVar[Keys] = ("query_timeout", "schema_authorization", "access_token")

    host: Text
    port: int | None = None
    database: Text | None = None
    default_schema: Text = Field(default="dbo", alias="schema")
    authentication: Text = "sql"
    windows_login: bool = False
    user: Text | None = None
    password: Text | None = Field(default=None, repr=False)
    encrypt: bool | Literal["strict"] = True
    trust_cert: bool = False
    host_name_in_certificate: Text | None = None
    application_intent: Text | None = None
    multi_subnet_failover: bool = False
    login_timeout: Seconds = 15
    retries: NonNegativeInt = 3
    retry_interval: Seconds = 5

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, data: Any) -> Any:
        """Keys win over the connection string, so that its password can be kept apart."""
        if not isinstance(data, dict):
            return data
        keys = {_SYNONYMS.get(key, key): value for key, value in data.items() if value not in (None, "")}
        return _read_connection_string(str(keys.pop("connection_string", ""))) | keys

    @model_validator(mode="after")
    def _check_sign_in(self) -> Self:
        if self._sign_in not in _SIGN_INS:
            raise ValueError(f"unknown authentication '{self.authentication}'; choose from {', '.join(_SIGN_INS)}")
        if not (self.user or self.windows_login or _SIGN_INS[self._sign_in]):
            raise ValueError("give 'user' and 'password', or an 'authentication'")
        return self

    @property
    def _sign_in(self) -> str:
        return re.sub(r"[ _]", "", self.authentication.lower()).removeprefix("activedirectory")

    @cached_property
    def server(self) -> str:
        host = self.host.removeprefix("tcp:")
        return f"{host.partition(',')[0]},{self.port}" if self.port else host

    def for_driver(self) -> str:
        keywords = {
            "Server": self.server,
            "Database": self.database,
            "Authentication": _SIGN_INS[self._sign_in],
            "Trusted_Connection": self.windows_login,
            "UID": self.user,
            "PWD": self.password,
            "Encrypt": self.encrypt or "no",
            "TrustServerCertificate": self.trust_cert,
            "HostnameInCertificate": self.host_name_in_certificate,
            "ApplicationIntent": self.application_intent,
            "MultiSubnetFailover": self.multi_subnet_failover,
            # A silent reconnection would go on without the destination's lock.
            "ConnectRetryCount": "0",
        }
        given = {key: "yes" if value is True else str(value) for key, value in keywords.items() if value}
        return ";".join(f"{key}={{{value.replace('}', '}}')}}}" for key, value in given.items())


def _read_connection_string(text: str) -> dict[str, str]:
    given = read_keywords(text, {*_OWN_KEYWORDS, *_INERT_KEYWORDS})
    return {
        key: _WORDS.get(value.lower(), value.lower()) if key in ("encrypt", "windows_login") else value
        for keyword, value in given.items()
        if (key := _OWN_KEYWORDS.get(keyword))
    }
