"""Amazon S3, and servers that speak its protocol."""

import shutil
from contextlib import closing
from pathlib import Path
from threading import Lock
from typing import IO, Any, Self

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from pydantic import model_validator

from sqlpipe.connections.stores.base import Entry, Failure, StoreSettings, no_answer
from sqlpipe.connections.stores.objects import ObjectStore, Page
from sqlpipe.spec.base import Text

_COPY_PART_BYTES = 128 * 2**20
"""One request copies at most 5 GB, and more slowly than several do."""
_NETWORK = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, ConnectionError)
# S3 gives these with a status that would mislead, or in the body of a 200.
_STATUS_BY_CODE = {"NoSuchBucket": 400, "NoSuchUpload": 400, "RequestTimeout": 408, "InternalError": 500}
_STATUS_BY_CODE |= {"SlowDown": 503, "ConditionalRequestConflict": 503, "ExpiredToken": 403, "InvalidToken": 403}


class S3Settings(StoreSettings):
    access_key_id: Text | None = None
    """An access key's id."""
    secret_access_key: Text | None = None
    """That key's secret."""
    session_token: Text | None = None
    """For temporary keys."""
    profile: Text | None = None
    """One of `~/.aws/config`, which may name a role or single sign-on."""
    anonymous: bool = False
    """For a public bucket."""
    region: Text | None = None
    """The bucket's region."""
    endpoint: Text | None = None
    """The URL of another server that speaks S3."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("give both 'access_key_id' and 'secret_access_key'")
        if sum(map(bool, (self.access_key_id, self.profile, self.anonymous))) > 1:
            raise ValueError("give only one of 'access_key_id', 'profile' and 'anonymous'")
        if "@" in self.path.split("/")[2] + (self.endpoint or ""):
            raise ValueError("keys go in 'access_key_id' and 'secret_access_key', and not in a URL")
        return self


class S3(ObjectStore):
    Settings = S3Settings
    settings: S3Settings

    def __init__(self, settings: S3Settings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.origin = settings.endpoint.rstrip("/") if settings.endpoint else "s3://"
        self.base = settings.path.partition("://")[2].strip("/")
        self._client: Any = None
        self._guard = Lock()

    @property
    def client(self) -> Any:
        with self._guard:
            self._client = self._client or self._connect()
            return self._client

    def _connect(self) -> Any:
        given = self.settings
        options = {"signature_version": UNSIGNED} if given.anonymous else {}
        if given.endpoint:
            # Many other servers know neither buckets as host names nor the checksums that AWS added in 2025.
            options |= {"s3": {"addressing_style": "path"}, "request_checksum_calculation": "when_required"}
        config = Config(
            connect_timeout=given.timeout,
            read_timeout=given.timeout,
            retries={"total_max_attempts": 1},
            max_pool_connections=given.concurrency + 2,
            **options,
        )
        keys = given.access_key_id, given.secret_access_key, given.session_token
        session = boto3.Session(*keys, region_name=given.region, profile_name=given.profile)
        return session.client("s3", endpoint_url=given.endpoint, config=config)

    def hadoop_url(self, key: str) -> str:
        return f"s3a://{key}"

    def failure(self, error: Exception) -> Failure | None:
        if isinstance(error, exceptions.ClientError):
            about, reply = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
            code, status = about.get("Code", ""), reply.get("HTTPStatusCode", 400)
            reason = "there is no such bucket" if code == "NoSuchBucket" else about.get("Message", "")
            wait = reply.get("HTTPHeaders", {}).get("retry-after")
            return Failure(_STATUS_BY_CODE.get(code, status), f"{reason} ({code})", wait)
        if isinstance(error, _NETWORK):
            return no_answer(error)
        if isinstance(error, exceptions.NoCredentialsError):
            return Failure(401, "there are no credentials for S3")
        return Failure(400, " ".join(str(error).split())) if isinstance(error, exceptions.BotoCoreError) else None

    def _at(self, key: str) -> dict[str, str]:
        return dict(zip(("Bucket", "Key"), self.split(key), strict=True))

    def entry(self, key: str) -> Entry:
        if "/" not in key:
            if key:
                self.client.head_bucket(Bucket=key)
            return Entry(key, is_folder=True)
        found = self.client.head_object(**self._at(key))
        return Entry(key, found["ContentLength"], found["LastModified"].timestamp(), found["ETag"])

    def containers(self, key: str) -> list[str]:
        pages = self.client.get_paginator("list_buckets").paginate(PaginationConfig={"PageSize": 1000})
        return [bucket["Name"] for page in pages for bucket in page.get("Buckets", ())]

    def page(self, start: str, is_shallow: bool, limit: int | None, token: str | None) -> Page:
        bucket, _, prefix = start.partition("/")
        asked = {"Delimiter": "/" * is_shallow, "MaxKeys": limit, "ContinuationToken": token}
        found = self.client.list_objects_v2(Bucket=bucket, Prefix=prefix, **{k: v for k, v in asked.items() if v})
        folders = [Entry(f"{bucket}/{each['Prefix'][:-1]}", is_folder=True) for each in found.get("CommonPrefixes", ())]
        files = [
            Entry(key.removesuffix("/"), each["Size"], each["LastModified"].timestamp(), each["ETag"], key[-1] == "/")
            for each in found.get("Contents", ())
            for key in [f"{bucket}/{each['Key']}"]
        ]
        return folders + files, found.get("NextContinuationToken")

    def read(self, key: str, entry: Entry, out: IO[bytes], start: int, stop: int | None) -> None:
        found = self.client.get_object(**self._at(key), Range=f"bytes={start}-{(stop or 0) - 1}", IfMatch=entry.version)
        with closing(found["Body"]) as body:
            shutil.copyfileobj(body, out, 2**20)

    def get(self, key: str) -> tuple[bytes, str]:
        found = self.client.get_object(**self._at(key))
        return found["Body"].read(), found["ETag"]

    def swap(self, key: str, content: bytes, version: str | None) -> str:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        return str(self.client.put_object(**self._at(key), Body=content, **condition)["ETag"])

    def put(self, key: str, content: bytes) -> None:
        self.client.put_object(**self._at(key), Body=content)

    def begin(self, key: str) -> str:
        return str(self.client.create_multipart_upload(**self._at(key), **self._checksum)["UploadId"])

    @property
    def _checksum(self) -> dict[str, str]:
        """The parts carry one unless it is turned off, and then the upload has to announce it."""
        is_sent = self.client.meta.config.request_checksum_calculation == "when_supported"
        return {"ChecksumAlgorithm": "CRC32"} if is_sent else {}

    def put_part(self, key: str, content: bytes, *, upload: str, number: int) -> dict[str, Any]:
        part = {"UploadId": upload, "PartNumber": number, "Body": content}
        found = self.client.upload_part(**self._at(key), **part, **self._checksum)
        return {"PartNumber": number} | {name: found[name] for name in ("ETag", "ChecksumCRC32") if name in found}

    def finish(self, key: str, upload: str, parts: list[Any]) -> None:
        self.client.complete_multipart_upload(**self._at(key), UploadId=upload, MultipartUpload={"Parts": parts})

    def abandon(self, key: str, upload: str) -> None:
        self.client.abort_multipart_upload(**self._at(key), UploadId=upload)

    def copy(self, key: str, entry: Entry, to: str) -> None:
        def request(key: str) -> None:
            source, unchanged = self._at(key), {"CopySourceIfMatch": entry.version}
            if (entry.size or 0) <= _COPY_PART_BYTES:
                self.client.copy_object(**self._at(to), CopySource=source, **unchanged)
            else:
                config = TransferConfig(_COPY_PART_BYTES, self.settings.concurrency, _COPY_PART_BYTES)
                self.client.copy(source, **self._at(to), ExtraArgs=unchanged, Config=config)

        self.call(request, key)

    def remove(self, key: str) -> None:
        self.client.delete_object(**self._at(key))

    def remove_folder(self, key: str) -> None:
        """The console marks a folder with an empty object, whose removal leaves what is in it."""
        if "/" in key:
            self.remove(f"{key}/")

    def close(self) -> None:
        if self._client:
            self._client.close()
