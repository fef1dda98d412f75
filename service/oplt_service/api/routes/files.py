"""Routes that export and import the library's model file."""

import asyncio
import shutil
from contextlib import ExitStack
from typing import BinaryIO

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from oplt import InputError, ModelFileError
from oplt.model import factory
from oplt_service.api.access import ADMIN
from oplt_service.api.allowance import check_allowance
from oplt_service.api.bodies import stream_body
from oplt_service.api.lookup import CaughtUp, open_for_creation, replica_of
from oplt_service.api.model_info import CREATED, PENDING, ModelInfo, change_model
from oplt_service.api.openapi import error_response, header, request_body
from oplt_service.api.parameters import MAX_TIMEOUT, ModelName, Timeout
from oplt_service.api.scratch import PIECE_BYTES, pieces
from oplt_service.errors import disk_errors
from oplt_service.events import Position, Switch
from oplt_service.replica.served import ServedModel

router = APIRouter(prefix="/v1/models/{name}/file", tags=["models"], dependencies=[ADMIN])
_MEDIA_TYPE = "application/octet-stream"
_FILE = {"type": "string", "format": "binary", "description": "As `OPLT.save` writes it."}
_EXPORTED = {
    "description": "The file.",
    "content": {_MEDIA_TYPE: {"schema": _FILE}},
    "headers": {"Oplt-Position": header("Exactly how far the file has learned.")},
}


@router.get("", response_class=Response, responses={200: _EXPORTED})
async def export_model(request: Request, served: CaughtUp) -> Response:
    """The model as a file for `OPLT.load`."""
    with ExitStack() as on_error:
        # A slow client must not hold up the learner, so the model goes to a file first.
        file = on_error.enter_context(replica_of(request).store.scratch())
        position = await asyncio.to_thread(_save, served, file)
        on_error.pop_all()
    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": f'attachment; filename="{served.name}.oplt"',
        "Oplt-Position": str(position),
    }
    return StreamingResponse(pieces(file), headers=headers, media_type=_MEDIA_TYPE)


@router.put(
    "",
    response_model=ModelInfo,
    response_description="The model, replaced.",
    responses=CREATED | PENDING | error_response(409, "The model has stopped."),
    openapi_extra=request_body(_FILE, media_type=_MEDIA_TYPE),
)
async def import_model(
    request: Request, name: ModelName, timeout: Timeout = MAX_TIMEOUT
) -> Response:
    """Replace or create the model from a file, on every replica. It goes on learning.

    The upload is checked in full first. The file's own settings and recipe replace the model's.
    Whatever is sent afterwards is learned, even if it was sent before, unless it was erased.
    """
    served = await open_for_creation(replica := replica_of(request), name)
    with disk_errors(), replica.store.scratch() as file:
        async for piece in stream_body(request, "max_file_size"):
            await asyncio.to_thread(file.write, piece)
        stored, checksum = await asyncio.to_thread(_check_and_store, request, served, file)
    event = Switch(file=stored, checksum=checksum, limits=replica.config.limits)
    try:
        served = await open_for_creation(replica, name)  # An upload can take long.
        return await change_model(replica, served, event, timeout)
    except InputError:  # Nothing was logged, and without a model nobody else would delete it.
        await asyncio.to_thread(served.history.archive.delete_file, stored)
        raise


def _save(served: ServedModel, file: BinaryIO) -> Position:
    with disk_errors():
        with served.paused():
            position = served.position
            served.model.save(file)
        file.flush()
    return position


def _check_and_store(request: Request, served: ServedModel, file: BinaryIO) -> tuple[str, str]:
    file.seek(0)
    factory.load(file, admit=lambda new: check_allowance(request, served, new.settings.to_dict()))
    if file.read(1):
        raise ModelFileError("The body goes on past the end of the model file.")
    file.seek(0)
    return served.history.archive.put_file(
        lambda stored: shutil.copyfileobj(file, stored, PIECE_BYTES)
    )
