"""A connection's keys, and the driver's arguments that they make."""

import math
import ssl
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from sqlpipe.connections.remote import SignIn
from sqlpipe.spec.base import Keys, Text

SslMode = Literal["disabled", "preferred", "required", "verify_ca", "verify_identity"]


class MySQLSettings(SignIn):
    synonyms: ClassVar[dict[str, str]] = SignIn.synonyms | {
        "dbname": "database",
        "schema": "database",
        "ssl-mode": "ssl_mode",
        "sslmode": "ssl_mode",
    }
    inert_keys: ClassVar[Keys] = ("charset",)

    host: Text = "127.0.0.1"
    port: int = 3306
    database: Text
    """Where a table with no database of its own lives."""
    ssl_mode: Annotated[SslMode | None, BeforeValidator(lambda mode: str(mode).lower())] = None
    """By default `preferred`, or `verify_ca` with `ssl_ca`."""
    ssl_ca: Text | None = None
    """A file with the authorities that check the server's certificate."""
    ssl_cert: Text | None = None
    """A file with the client's certificate."""
    ssl_key: Text | None = None
    """A file with the client's key."""
    zero_dates_as_null: bool = False
    """Read `0000-00-00` as NULL. Otherwise it is an error."""
    tinyint_as_boolean: bool = True
    """Read `tinyint(1)` as a boolean. A value other than 0 or 1 is then an error."""

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def tls(self) -> SslMode:
        """As in MySQL's own client, naming an authority means that it is checked."""
        return self.ssl_mode or ("verify_ca" if self.ssl_ca else "preferred")

    def for_driver(self, folder: Path) -> dict[str, Any]:
        arguments: dict[str, Any] = self.model_dump(include={"host", "port", "user", "password", "database"})
        files = self.model_dump(include={"ssl_ca", "ssl_cert", "ssl_key"}, exclude_none=True)
        arguments |= {key: str(folder / Path(file).expanduser()) for key, file in files.items()}
        if self.tls.startswith("verify"):
            arguments.setdefault("ssl_ca", ssl.get_default_verify_paths().cafile)
            arguments |= {"ssl_verify_cert": True, "ssl_verify_identity": self.tls == "verify_identity"}
        return arguments | {
            "ssl_disabled": self.tls == "disabled",
            "connection_timeout": math.ceil(self.connect_timeout),
            "charset": "utf8mb4",
            "collation": "utf8mb4_general_ci",
            "autocommit": True,
        }
