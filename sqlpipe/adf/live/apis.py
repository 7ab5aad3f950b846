"""Linked services that are reached over HTTP and hold no files."""

import re
from typing import Any
from urllib.parse import urlsplit

from sqlpipe.adf.live.service import Service


def key_vault(service: Service) -> dict[str, Any]:
    """The factory signs in as its managed identity, so this machine signs in as whatever identity it has."""
    service.take("credential")
    return {"type": "key_vault", "url": service.take("baseUrl")}


def rest(service: Service) -> dict[str, Any]:
    found = service.renamed(url="url", headers="authHeaders", verify="enableServerCertificateValidation")
    kind = service.sign_in("anonymous", "basic", "oauth2clientcredential", "aadserviceprincipal", default="anonymous")
    auth: dict[str, Any] = {}
    if kind == "basic":
        auth = service.renamed(username="userName", password="password")
        service.need_credential(auth.get("password"))
    elif kind == "oauth2clientcredential":
        auth = service.renamed(token_url="tokenEndpoint", client_id="clientId", client_secret="clientSecret")
        auth |= service.renamed(scope="scope", resource="resource")
        service.need_credential(auth.get("client_secret"))
    elif kind == "aadserviceprincipal":
        auth = service.principal() | service.renamed(resource="aadResourceId")
        auth["token_url"] = f"https://login.microsoftonline.com/{auth.pop('tenant_id', '')}/oauth2/token"
    return {"type": "rest", "auth": auth, **found}


def azure_table(service: Service) -> dict[str, Any]:
    """With no key or SAS, this machine's identity stands in for the factory's."""
    service.take("credential")
    found = service.renamed(
        connection_string="connectionString",
        account_key="accountKey",
        sas_token="sasToken",
        endpoint="sasUri serviceEndpoint",
    )
    if (url := urlsplit(str(found.get("endpoint", "")))).netloc:
        # A table's own SAS has the table in its path, where an emulator has the account.
        account = url.path.strip("/").partition("/")[0] if url.port else ""
        found["endpoint"] = url._replace(path=account).geturl()
    has_credential = re.search(r"(?i)accountkey=|sig=|account_key|sas_token", str(found))
    service.need_credential(has_credential)
    return {"type": "azure_table", **found}
