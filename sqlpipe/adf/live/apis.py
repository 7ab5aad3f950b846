"""Linked services that are reached over HTTP and hold no files."""

from typing import Any

from sqlpipe.adf.live.service import Service


def key_vault(service: Service) -> dict[str, Any]:
    """The factory signs in as its managed identity, so this machine signs in as whatever identity it has."""
    service.take("credential")
    return {"type": "key_vault", "url": service.take("baseUrl")}
