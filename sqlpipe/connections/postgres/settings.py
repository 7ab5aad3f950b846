"""The keys of a Postgres connection: dbt-postgres's, and `url`."""

from typing import Any, ClassVar, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from sqlpipe.spec.base import Keys, Spec, Text, Texts

_LIBPQ_KEYS = ("host", "port", "user", "password", "dbname", "connect_timeout", "application_name", "keepalives_idle")
_TLS_KEYS = ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslpassword")
_DEFAULTS = {"connect_timeout": 10, "application_name": "sqlpipe", "keepalives_idle": 60}


class PostgresSettings(Spec):
    inert_keys: ClassVar[Keys] = ("autocommit",)

    url: Text | None = None
    host: Text | None = None
    port: PositiveInt | None = None
    user: Text | None = None
    password: Text | None = None
    short_password: Text | None = Field(default=None, alias="pass")
    dbname: Text | None = None
    database: Text | None = None
    default_schema: Text = Field(default="public", alias="schema")
    search_path: Text | None = None
    role: Text | None = None
    sslmode: Text | None = None
    sslcert: Text | None = None
    sslkey: Text | None = None
    sslrootcert: Text | None = None
    sslpassword: Text | None = None
    connect_timeout: NonNegativeInt | None = None
    keepalives_idle: NonNegativeInt | None = None
    application_name: Text | None = None
    retries: NonNegativeInt = 1
    """Further attempts to connect, a second apart."""
    scripts: Texts = ()
    read_connections: PositiveInt = 2
    """How many connections share the read of a large table."""

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        try:
            conninfo_to_dict(self.url or "")
        except psycopg.Error:
            # libpq's own message quotes the URL, password and all.
            raise ValueError("'url' is not of the form postgres://user:password@host:port/database") from None
        return self

    @property
    def parameters(self) -> dict[str, Any]:
        """For libpq, which takes what is missing from the PG* variables and ~/.pgpass. A key wins over the URL."""
        spelled_otherwise = {"password": self.short_password, "dbname": self.database}
        keys = {key: getattr(self, key) for key in (*_LIBPQ_KEYS, *_TLS_KEYS)}
        given = {key: value for key, value in (*spelled_otherwise.items(), *keys.items()) if value is not None}
        return {**_DEFAULTS, **conninfo_to_dict(self.url or ""), **given, "client_encoding": "UTF8"}
