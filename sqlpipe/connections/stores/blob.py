"""Azure Blob Storage. ADLS Gen2 is the same accounts, and is reached through the same endpoint."""

import io
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import IO, Any, TypeVar

import requests
from azure.core import MatchConditions, exceptions
from azure.storage.blob import BlobBlock, BlobClient, BlobProperties, BlobServiceClient

from sqlpipe.connections.stores.base import PART_BYTES, Entry, Failure, no_answer
from sqlpipe.connections.stores.blob_settings import BlobSettings
from sqlpipe.connections.stores.objects import ObjectStore, Page
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

# Python would print the SDK's warnings about attempts that are then made again.
logging.getLogger("azure").addHandler(logging.NullHandler())

R = TypeVar("R")
_NETWORK = (
    exceptions.ServiceRequestError,
    exceptions.ServiceResponseError,
    exceptions.IncompleteReadError,
    exceptions.DecodeError,
    requests.RequestException,
    ConnectionError,
)
_STATUS_BY_CODE = {"BlobAlreadyExists": 412, "SourceConditionNotMet": 412, "LeaseIdMissing": 409}


class Blob(ObjectStore):
    Settings = BlobSettings
    settings: BlobSettings

    def __init__(self, settings: BlobSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.origin, self.base = settings.origin, settings.path.partition("://")[2].strip("/")
        self._service: BlobServiceClient | None = None
        self._guard = Lock()

    @property
    def service(self) -> BlobServiceClient:
        with self._guard:
            self._service = self._service or self._connect()
            return self._service

    def _connect(self) -> BlobServiceClient:
        given, session = self.settings, requests.Session()
        session.mount(self.origin, requests.adapters.HTTPAdapter(pool_maxsize=given.concurrency + 2))
        options: dict[str, Any] = {"connection_timeout": given.timeout, "read_timeout": given.timeout, "retry_total": 0}
        options |= {"max_single_get_size": PART_BYTES, "session": session}
        try:
            return BlobServiceClient(self.origin, given.credential(), **options)
        except ValueError as error:
            raise SqlpipeError(f"{self.origin}: {error}") from None

    def hadoop_url(self, key: str) -> str | None:
        container, _, path = key.partition("/")
        host = self.origin.removeprefix("https://")
        return f"abfss://{container}@{host.replace('.blob.', '.dfs.', 1)}/{path}" if ".blob." in host else None

    def failure(self, error: Exception) -> Failure | None:
        if isinstance(error, _NETWORK):
            return no_answer(error)
        if not isinstance(error, exceptions.HttpResponseError):
            return None
        reply: Any = error.response
        if reply is None or reply.status_code < 300:
            is_sign_in = isinstance(error, exceptions.ClientAuthenticationError)
            return Failure(401, str(error.message).partition("\n")[0][:400]) if is_sign_in else no_answer(error)
        code = _code(error)
        if code == "ContainerNotFound" and self.base:
            return Failure(400, f"there is no container '{self.base.partition('/')[0]}'")
        reason = f"{str(error.message).splitlines()[0][:300]} ({code or reply.status_code})"
        return Failure(_STATUS_BY_CODE.get(code, reply.status_code), reason, reply.headers.get("Retry-After"))

    def _blob(self, key: str) -> BlobClient:
        return self.service.get_blob_client(*self.split(key))

    def _writing(self, key: str, write: Callable[[BlobClient], R]) -> R:
        """To a connection that is a whole account, a container is a folder like any other, and is made as needed."""
        try:
            return write(self._blob(key))
        except exceptions.ResourceNotFoundError as error:
            if self.base or _code(error) != "ContainerNotFound":
                raise
        with suppress(exceptions.ResourceExistsError):
            self.service.create_container(self.split(key)[0])
        return write(self._blob(key))

    def entry(self, key: str) -> Entry:
        if "/" in key:
            return _entry(key, self._blob(key).get_blob_properties())
        if key:
            # A container's SAS may list it, and not ask for its properties.
            self.page(f"{key}/", True, 1, None)
        return Entry(key, is_folder=True)

    def containers(self, key: str) -> list[str]:
        return [container.name for container in self.service.list_containers()]

    def page(self, start: str, is_shallow: bool, limit: int | None, token: str | None) -> Page:
        name, _, prefix = start.partition("/")
        container = self.service.get_container_client(name)
        ask = container.walk_blobs if is_shallow else container.list_blobs
        pages: Any = ask(prefix or None, include=["metadata"], results_per_page=limit).by_page(token)
        entries = [
            _entry(f"{name}/{each.name}", each)
            if isinstance(each, BlobProperties)
            else Entry(f"{name}/{each.name[:-1]}", is_folder=True)
            for each in next(pages)
        ]
        return entries, pages.continuation_token

    def read(self, key: str, entry: Entry, out: IO[bytes], start: int, stop: int | None) -> None:
        asked = self._blob(key).download_blob(start, (stop or 0) - start, decompress=False, **_if(entry.version))
        asked.readinto(out)

    def get(self, key: str) -> tuple[bytes, str]:
        found = self._blob(key).download_blob()
        return found.readall(), found.properties.etag.strip('"')

    def swap(self, key: str, content: bytes, version: str | None) -> str:
        condition = {"overwrite": True, **_if(version)} if version else {}
        return str(self._writing(key, lambda blob: blob.upload_blob(content, **condition))["etag"]).strip('"')

    def put(self, key: str, content: bytes) -> None:
        self._writing(key, lambda blob: blob.upload_blob(content, overwrite=True))

    def begin(self, key: str) -> str:
        return os.urandom(18).hex()

    def put_part(self, key: str, content: bytes, *, upload: str, number: int) -> BlobBlock:
        name = f"{upload}{number:08}"
        # As a stream, each stretch has the whole timeout, which a slow line needs.
        self._writing(key, lambda blob: blob.stage_block(name, io.BytesIO(content), len(content)))
        return BlobBlock(name)

    def finish(self, key: str, upload: str, parts: list[Any]) -> None:
        self._blob(key).commit_block_list(parts)

    def abandon(self, key: str, upload: str) -> None:
        """The service drops blocks that are not committed, after a week."""

    def copy(self, key: str, entry: Entry, to: str) -> None:
        def begin(key: str) -> dict[str, Any]:
            sas = (self.settings.sas_token or "").removeprefix("?") * (not self.settings.account_key)
            source = self._blob(key).url + f"?{sas}" * bool(sas)
            return self._writing(to, lambda blob: blob.start_copy_from_url(source, **_if(entry.version, "source_")))

        status, progress, moved_at = self.call(begin, key)["copy_status"], None, time.monotonic()
        # Within one account a copy is nearly always done at once.
        while status == "pending" and time.monotonic() - moved_at < self.settings.timeout * (self.settings.retries + 1):
            Control.current().sleep(0.25)
            copy = self.call(lambda to: self._blob(to).get_blob_properties(), to).copy
            if copy.progress != progress:
                moved_at = time.monotonic()
            status, progress = copy.status, copy.progress
        if status != "success":
            raise SqlpipeError(f"{self.path(to)}: the service's copy from {self.path(key)} is {status}")

    def remove(self, key: str) -> None:
        self._blob(key).delete_blob()

    def remove_folder(self, key: str) -> None:
        """In ADLS Gen2 a folder is an object, which the service removes only if it is empty."""
        if "/" in key and self.entry(key).is_folder:
            self.remove(key)

    def close(self) -> None:
        service, self._service = self._service, None
        if service:
            service.close()


def _code(error: exceptions.HttpResponseError) -> str:
    code = getattr(error, "error_code", None) or ""
    return str(getattr(code, "value", code))


def _if(version: str, side: str = "") -> dict[str, Any]:
    return {f"{side}etag": f'"{version}"', f"{side}match_condition": MatchConditions.IfNotModified}


def _entry(key: str, about: BlobProperties) -> Entry:
    """ADLS Gen2 shows a folder as an empty blob with a mark. A listing's ETags have no quotes, and a blob's do."""
    marks = {name.lower(): value for name, value in (about.metadata or {}).items()}
    is_folder = key.endswith("/") or marks.get("hdi_isfolder") == "true"
    return Entry(key.removesuffix("/"), about.size, about.last_modified.timestamp(), about.etag.strip('"'), is_folder)
