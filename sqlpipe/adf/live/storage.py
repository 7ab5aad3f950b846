"""Linked services that hold files. Each becomes a whole account or server, in which a dataset names its container."""

import base64
from typing import Any
from urllib.parse import quote, urlsplit

from sqlpipe.adf.live.service import Service
from sqlpipe.adf.translate.properties import without
from sqlpipe.spec.errors import SqlpipeError


def blob(service: Service) -> dict[str, Any]:
    """With no key, SAS or principal, this machine's identity stands in for the factory's."""
    service.take("accountKind", "credential")
    kinds = ("anonymous", "accountkey", "sasuri", "serviceprincipal", "msi")
    found = {"type": "files", "path": "az://", "anonymous": service.sign_in(*kinds, default="msi") == "anonymous"}
    found |= service.renamed(connection_string="connectionString", account_key="accountKey", sas_token="sasToken")
    found |= service.principal()
    if given := service.take("sasUri", "serviceEndpoint", "containerUri", "url"):
        url = urlsplit(str(given))
        # An emulator's URL has the account where the service's has a container.
        account = url.path.strip("/").partition("/")[0] if url.port else ""
        found = without({"endpoint": f"{url.scheme}://{url.netloc}/{account}", "sas_token": url.query}) | found
    text = str(found.get("connection_string", "")).lower()
    in_text = "accountkey=" in text or "sharedaccesssignature=" in text
    service.need_credential(in_text or found.keys() & {"account_key", "sas_token", "client_secret"} or None)
    return found


def s3(service: Service) -> dict[str, Any]:
    service.sign_in("accesskey", "temporarysecuritycredentials", default="accesskey")
    service.take("forcePathStyle")
    found = service.renamed(
        access_key_id="accessKeyId",
        secret_access_key="secretAccessKey",
        session_token="sessionToken",
        endpoint="serviceUrl",
    )
    _require(service, found.get("secret_access_key"), "secretAccessKey")
    if str(found.get("endpoint")).rstrip("/").endswith("//s3.amazonaws.com"):
        # The default, which the client would take for one region's.
        del found["endpoint"]
    return {"type": "files", "path": "s3://", **found}


def http(service: Service) -> dict[str, Any]:
    found = service.renamed(path="url", user="userName", password="password", headers="authHeaders")
    if service.sign_in("anonymous", "basic", default="anonymous") == "basic":
        _require(service, found.get("password"), "password")
    service.only(enableServerCertificateValidation=True)
    if urlsplit(str(found.get("path"))).scheme not in ("http", "https"):
        raise SqlpipeError(f"the 'url' of {service.where} must start with http:// or https://")
    return {"type": "files", **found}


def sftp(service: Service) -> dict[str, Any]:
    """The server's key is checked even if the factory skips that: against ~/.ssh/known_hosts."""
    service.sign_in("basic", "sshpublickey", "multifactor", default="basic")
    service.take("skipHostKeyValidation")
    found = service.renamed(
        user="userName",
        password="password",
        private_key="privateKeyPath",
        passphrase="passPhrase",
        host_key="hostKeyFingerprint",
    )
    if content := service.take("privateKeyContent"):
        try:
            found["private_key"] = content if "PRIVATE KEY" in content else base64.b64decode(content).decode()
        except ValueError:
            raise SqlpipeError(f"the 'privateKeyContent' of {service.where} is not base64") from None
    _require(service, found.get("password") or found.get("private_key"), "password")
    host = quote(str(service.take("host", default="")), safe="")
    return {"type": "files", "path": f"sftp://{host}:{service.take('port') or 22}/", **found}


def _require(service: Service, credential: Any, key: str) -> None:
    """Without it, the client would show this machine's own credentials to a host that the export chose."""
    service.need_credential(credential)
    if not credential:
        raise SqlpipeError(f"{service.where} has no '{key}'")
