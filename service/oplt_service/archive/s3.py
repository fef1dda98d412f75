"""A store in an S3 bucket, so that replicas share no disk.

The endpoint, region and credentials come from the usual AWS_* variables and files.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from s3transfer import exceptions as transfer

from oplt_service.archive.store import Store
from oplt_service.errors import DamagedError, SetupError, UnavailableError

_MISSING = ("404", "NoSuchKey")
# boto3 lets the errors of a download that keeps breaking off through as they are.
_FAILURES = (
    *(Boto3Error, BotoCoreError, ClientError, OSError),
    *(transfer.RetriesExceededError, transfer.S3DownloadFailedError, transfer.S3ValidationError),
)


class S3Store(Store):
    def __init__(self, url: str, scratch_dir: Path) -> None:
        parts = urlsplit(url)
        if parts.scheme != "s3" or not parts.netloc or set(url) & set("@?#"):
            raise SetupError("The store URL must have the form s3://bucket or s3://bucket/prefix.")
        self.address = url
        self._bucket = parts.netloc
        self._prefix = f"{parts.path.strip('/')}/".lstrip("/")
        self._scratch_dir = scratch_dir
        # Several stores refuse boto3's own checksums, and every file has ours. A bucket with
        # Object Lock needs them, so the variable still decides.
        checksums: Any = os.environ.get("AWS_REQUEST_CHECKSUM_CALCULATION") or "when_required"
        config = Config(
            connect_timeout=5,
            retries={"mode": "standard", "max_attempts": 2},
            request_checksum_calculation=checksums,
            response_checksum_validation="when_required",
        )
        try:
            self._s3 = boto3.Session().client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise SetupError(f"The AWS settings cannot be used: {error}") from None

    def list(self, folder: str) -> list[str]:
        prefix = self._prefix + (folder and f"{folder}/")
        paths = []
        with self._available():
            pages = self._s3.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/"):
                paths += [file["Key"] for file in page.get("Contents", [])]
                paths += [child["Prefix"] for child in page.get("CommonPrefixes", [])]
        return sorted({path.removeprefix(prefix).rstrip("/") for path in paths} - {""})

    def scratch(self) -> BinaryIO:
        with self._available():
            return tempfile.TemporaryFile(dir=self._scratch_dir)

    @contextmanager
    def _create(self, key: str) -> Iterator[BinaryIO]:
        with self._available(), self.scratch() as file:
            yield file
            file.seek(0)
            self._s3.upload_fileobj(file, self._bucket, self._prefix + key)

    @contextmanager
    def _open(self, key: str) -> Iterator[BinaryIO]:
        with self._available(), self.scratch() as file:
            try:
                self._s3.download_fileobj(self._bucket, self._prefix + key, file)
            except ClientError as error:
                if _code(error) in _MISSING:
                    self._peek(key, 1)  # Unlike a download, it tells a missing bucket apart.
                    raise DamagedError(f"{key} is missing") from None
                raise
            yield file

    def _peek(self, key: str, size: int) -> bytes:
        with self._available():
            try:
                reply = self._s3.get_object(
                    Bucket=self._bucket, Key=self._prefix + key, Range=f"bytes=0-{size - 1}"
                )
            except ClientError as error:
                if _code(error) in (*_MISSING, "InvalidRange"):  # The second: it is empty.
                    return b""
                raise
            with closing(reply["Body"]) as body:
                return body.read(size)

    def _remove(self, key: str) -> None:
        with self._available():
            self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    @contextmanager
    def _available(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise UnavailableError(f"The S3 store cannot be used: {error}") from None


def _code(error: ClientError) -> str | None:
    return error.response.get("Error", {}).get("Code")
