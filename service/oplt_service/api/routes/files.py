"""Routes that export and import the library's model file."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

import oplt
from oplt import ModelFileError
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import stream_body
from oplt_service.api.describing import CREATED, PENDING, ModelInfo, changed
from oplt_service.api.openapi import header, refusal, takes
from oplt_service.api.query import MAX_TIMEOUT, Timeout
from oplt_service.api.serving import CaughtUp, ModelName, change, open_for_creation, replica_of
from oplt_service.errors import UnavailableError
from oplt_service.events import Position, Switch
from oplt_service.replica import Follower

router = APIRouter(prefix="/v1/models/{name}/file", tags=["models"], dependencies=[ADMIN])
_MEDIA_TYPE = "application/octet-stream"
_FILE = {"type": "string", "format": "binary", "description": "As `OPLT.save` writes it."}
_EXPORTED = {
    "description": "The file.",
    "content": {_MEDIA_TYPE: {"schema": _FILE}},
    "headers": {"Oplt-Position": header("Exactly how far the file has learned.")},
}
_PIECE = 2**20


@router.get("", response_class=Response, responses={200: _EXPORTED})
async def export_model(request: Request, follower: CaughtUp) -> Response:
    """The model as a file for `OPLT.load`."""
    with ExitStack() as on_error:
        # A slow client must not hold up the learner, so the model goes to a file first.
        file = on_error.enter_context(replica_of(request).store.scratch())
        position = await asyncio.to_thread(_save, follower, file)
        on_error.pop_all()
    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": f'attachment; filename="{follower.name}.oplt"',
        "Oplt-Position": str(position),
    }
    return StreamingResponse(_pieces(file), headers=headers, media_type=_MEDIA_TYPE)


@router.put(
    "",
    response_model=ModelInfo,
    response_description="The model, replaced.",
    responses=CREATED | PENDING | refusal(409, "The model has stopped."),
    openapi_extra=takes(_FILE, media_type=_MEDIA_TYPE),
)
async def import_model(
    request: Request, name: ModelName, timeout: Timeout = MAX_TIMEOUT
) -> Response:
    """Replace or create the model from a file, on every replica. It goes on learning."""
    replica, follower = replica_of(request), await open_for_creation(request, name)
    with _disk_errors(), replica.store.scratch() as file:
        async for piece in stream_body(request, "max_file_size"):
            await asyncio.to_thread(file.write, piece)
        stored, checksum = await asyncio.to_thread(_check_and_store, follower, file)
    event = Switch(file=stored, checksum=checksum, limits=replica.config.limits)
    follower = await open_for_creation(request, name)  # An upload can take long.
    return changed(request, follower, await change(request, follower, event, timeout))


def _save(follower: Follower, file: BinaryIO) -> Position:
    with _disk_errors():
        with follower.paused():
            position = follower.position
            follower.model.save(file)
        file.flush()
    return position


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while piece := file.read(_PIECE):
            yield piece


def _check_and_store(follower: Follower, file: BinaryIO) -> tuple[str, str]:
    file.seek(0)
    oplt.OPLT.load(file)
    if file.read(1):
        raise ModelFileError("The body goes on past the end of the model file.")
    file.seek(0)
    return follower.shelf.put_file(lambda stored: shutil.copyfileobj(file, stored, _PIECE))


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"The data directory cannot be used: {error.strerror}.") from None
