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
    """As in `postgres://user:password@host:port/database`. A key wins over it."""
    host: Text | None = None
    """The server. What is left out comes from the `PG*` variables and `~/.pgpass`."""
    port: PositiveInt | None = None
    """The server's port."""
    user: Text | None = None
    """Who signs in."""
    password: Text | None = None
    """The user's password."""
    short_password: Text | None = Field(default=None, alias="pass")
    """Another name for `password`."""
    dbname: Text | None = None
    """The database."""
    database: Text | None = None
    """Another name for `dbname`."""
    default_schema: Text = Field(default="public", alias="schema")
    """Where a table with no schema lives. It comes first in the search path."""
    search_path: Text | None = None
    """Set for each session."""
    role: Text | None = None
    """Set for each session."""
    sslmode: Text | None = None
    """As in libpq, such as `verify-full`."""
    sslcert: Text | None = None
    """As in libpq: a file with the client's certificate."""
    sslkey: Text | None = None
    """As in libpq: a file with the client's key."""
    sslrootcert: Text | None = None
    """As in libpq: a file with the authorities to trust."""
    sslpassword: Text | None = None
    """As in libpq: the password of `sslkey`."""
    connect_timeout: NonNegativeInt | None = None
    """Seconds for each attempt to connect, by default 10."""
    keepalives_idle: NonNegativeInt | None = None
    """As in libpq, but by default 60."""
    application_name: Text | None = None
    """As in libpq, but by default `sqlpipe`."""
    retries: NonNegativeInt = 1
    """Further attempts to connect, a second apart."""
    scripts: Texts = ()
    """Globs of T-SQL files that define its tables, views and procedures."""
    read_connections: PositiveInt = 2
    """How many connections share the read of a table of 32 MB or more, on one snapshot. Needs PostgreSQL 14."""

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
