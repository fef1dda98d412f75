"""Reads a file that is a request's body, with the readers and the options of the command.

The file is kept only in a scratch file without a name, so a kill leaves none of its text behind.
"""

import asyncio
import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import Field, dataclass, field, fields
from inspect import Parameter, Signature
from typing import Annotated, Any, BinaryIO, TypeVar, cast

from fastapi import Depends, Query, Request

from oplt import Example, InputError
from oplt.formats import FORMATS, Options, Reader
from oplt.formats.batches import holds_nothing
from oplt_service.api.bodies import media_type, stream_body
from oplt_service.api.lookup import replica_of
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.problems import HttpError
from oplt_service.errors import TooLargeError, disk_errors
from oplt_service.events import Limits
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.served import ServedModel

T = TypeVar("T")
# What a file may unpack to, as a multiple of max_body_size. Tables of text pack 3 to 10 times.
_UNPACKED = 8
_DAMAGED = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# Files have threads of their own, so that a long one holds up no prediction and no feedback.
_THREADS = ThreadPoolExecutor(2, "upload")

FILE_BODY = request_body(
    {"type": "string", "format": "binary", "description": "The file, as the command takes it."},
    media_type="application/octet-stream",
)
"""The `openapi_extra` of a route that takes a file."""
FILE_ERRORS = error_response(415, "The file was sent inside a form.")
FileName = Annotated[str, Query(max_length=255, description="What notes and errors call the file.")]


def _parameter(option: Field[Any]) -> Parameter:
    kind = {tuple: list[str], bool: bool}.get(type(option.default), str)
    help = option.metadata["help"] + f" One of {', '.join(FORMATS)}." * (option.name == "format")
    hint: Any = Annotated[kind | None, Query(description=help)]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=hint)


async def _given_options(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


# `label_xml` is a path, and a caller must not have the service open its own files.
_given_options.__signature__ = Signature(  # type: ignore[attr-defined]
    [_parameter(one) for one in fields(Options) if one.metadata and one.name != "label_xml"]
)
Reading = Annotated[dict[str, Any], Depends(_given_options)]
"""A query parameter for each of the command's flags for reading files."""


@dataclass
class Upload:
    file: BinaryIO
    notes: list[str] = field(default_factory=list)
    """What the command would say: how a table was read, each guess, and the first bad lines."""

    def reader(self, reading: dict[str, Any], served: ServedModel, *, labelled: bool) -> Reader:
        self.file.seek(0)
        note = self.notes.append
        options = Options(labelled=labelled, **reading)
        options = options.for_model(served.model.recipe.settings.to_dict())
        return Reader(self.file, on_note=note, on_table=note, **vars(options))

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        """Do work on the file in a thread. All reading goes through this."""
        return await asyncio.wrap_future(_THREADS.submit(work, *arguments))


@asynccontextmanager
async def receive_file(request: Request, filename: str) -> AsyncIterator[Upload]:
    """The body as a file, of at most `max_body_size`. It is gone when the block ends."""
    if media_type(request).startswith("multipart/"):
        detail = "The body must be the file itself, as from curl --data-binary, and not a form."
        raise HttpError(415, "unsupported_media_type", detail)
    replica = replica_of(request)
    with disk_errors(), replica.store.scratch() as file:
        cast(Any, file).raw.name = filename  # Readers call a stream by this.
        async for piece in stream_body(request, "max_body_size"):
            request.app.state.budget.charge(len(piece))
            await asyncio.to_thread(file.write, piece)
        upload, most = Upload(file), _UNPACKED * int(replica.config.max_body_size)
        if await upload.run(_unpacked_size, file, most) > most:
            rule = f"unpacks to more than {most} bytes ({_UNPACKED} times max_body_size)"
            raise TooLargeError("body", f"{rule}; split it, or use the oplt command")
        file.seek(0)
        yield upload


def checked(
    reader: Reader, limits: Limits, check: Callable[[Example], object] = lambda example: None
) -> Iterator[Example]:
    """The file's examples, of which it must hold one.

    One that is past the limits, or for which `check` raises `InputError`, is a bad line.
    """
    labelled, is_empty = reader.options.labelled, True
    for example in reader:
        PRIORITY.yield_to_predictions()
        try:
            limits.read_example(example.to_dict(), labelled=labelled)
            check(example)
        except InputError as error:
            reader.skip(reader.line, str(error))
        else:
            is_empty = False
            yield example
    if is_empty:
        raise holds_nothing(reader)


def _unpacked_size(file: BinaryIO, most: int) -> int:
    """Or any number past `most`. Damage is left for the reader to name."""
    content: Any = file
    size = 0
    for unpack in (gzip.open, bz2.open, lzma.open):
        file.seek(0)
        with suppress(*_DAMAGED):
            unpacked = unpack(file)
            content, size = unpacked, unpacked.seek(most + 1)
            break
    if size <= most:
        with suppress(*_DAMAGED, NotImplementedError), zipfile.ZipFile(content) as workbook:
            size = sum(part.file_size for part in workbook.infolist())
    return size
