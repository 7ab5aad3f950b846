"""A connection's keys, and the driver's connection string that they make."""

import re
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from sqlpipe.connections.keywords import read_keywords
from sqlpipe.spec.base import Keys, Seconds, Spec, Text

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
    synonyms: ClassVar[dict[str, str]] = {
        "server": "host",
        "dbname": "database",
        **dict.fromkeys(("username", "UID", "client_id"), "user"),
        **dict.fromkeys(("PWD", "client_secret"), "password"),
        "trust_server_certificate": "trust_cert",
    }
    # A service principal's tenant is the one that the server names.
    inert_keys: ClassVar[Keys] = ("driver", "tenant_id")
    unsupported_keys: ClassVar[Keys] = ("query_timeout", "schema_authorization", "access_token")

    host: Text
    r"""The server. It may be `name\instance`."""
    port: int | None = None
    """The server's port."""
    database: Text | None = None
    """The database."""
    default_schema: Text = Field(default="dbo", alias="schema")
    """Where a table with no schema lives."""
    authentication: Text = "sql"
    """`sql`, or for Microsoft Entra: `service_principal`, `managed_identity`, `default`, `interactive`,
    `device_code`, `password` or `integrated`."""
    windows_login: bool = False
    """Windows or Kerberos sign-in."""
    user: Text | None = None
    """A SQL login, or a service principal's id."""
    password: Text | None = Field(default=None, repr=False)
    """Its password or secret."""
    encrypt: bool | Literal["strict"] = True
    """Whether to encrypt."""
    trust_cert: bool = False
    """Do not check the server's certificate."""
    host_name_in_certificate: Text | None = None
    """The name that the certificate must have, if that is not the host's."""
    application_intent: Text | None = None
    """As in the driver, such as `ReadOnly`."""
    multi_subnet_failover: bool = False
    """As in the driver."""
    login_timeout: Seconds = 15
    """For each attempt to sign in."""
    retries: NonNegativeInt = 3
    """Further attempts to sign in after one of Microsoft's transient errors."""
    retry_interval: Seconds = 5
    """The first pause between them, which then doubles."""

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, data: Any) -> Any:
        """Keys win over the connection string, so that its password can be kept apart."""
        if not isinstance(data, dict):
            return data
        keys = {cls.synonyms.get(key, key): value for key, value in data.items() if value not in (None, "")}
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
