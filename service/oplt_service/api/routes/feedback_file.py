"""Routes that say how a file of examples is read, and that teach it."""

from collections import deque
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import ConflictError, Example, InputError, UnknownLabelError
from oplt.data.example import check_string
from oplt.data.layout import parse_layout
from oplt.formats import FormatError, Reader
from oplt.model.withdrawal import keeps_examples
from oplt_service.api.access import WRITE
from oplt_service.api.bodies import read_json_bytes, reply
from oplt_service.api.lookup import find_model, reach_end_of_log, replica_of
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Timeout
from oplt_service.api.routes.feedback import NO_ENCODER, FeedbackBody, acknowledgement
from oplt_service.api.schemas import Logged, closed_object, setting_schemas
from oplt_service.api.survey import FileSurvey, columns_of
from oplt_service.api.uploads import (
    FILE_BODY,
    FILE_ERRORS,
    FileName,
    Reading,
    Upload,
    checked,
    receive_file,
)
from oplt_service.events import Configure, parse_json
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.served import ServedModel
from oplt_service.replica.writer import check_learning
from oplt_service.sending import Row, Sending

router = APIRouter(prefix="/v1/models/{name}", tags=["learn"])
_Labelled = Annotated[bool, Query(description="False reads inputs to predict.")]
_LAYOUT = closed_object(
    {"table_layout": setting_schemas()["table_layout"]},
    required=["table_layout"],
    examples=[{"table_layout": "--text-column Memo --category-column account"}],
)


class FileCounts(BaseModel):
    format: str | None = Field(description="The file's, as it was detected or given.")
    examples: int = Field(description="How many the file holds, without bad and unlabelled rows.")
    bad_lines: int = Field(description="How many `skip_bad` passed over.")
    unlabelled: int = Field(description="How many rows were left out, as not labelled yet.")
    model_labelled: int = Field(description="How many were left out, as a model labelled them.")
    erased: int = Field(description="How many of the examples are left out, as they were erased.")
    notes: list[str] = Field(description="How a table was read, each guess, and the first skips.")


class FileContents(FileCounts):
    labels: int = Field(description="How many different labels its examples have.")
    new_labels: int = Field(description="How many of those the model lacks.")
    by_machine: int = Field(description="How many of its examples have a machine's labels.")
    without_input: int = Field(description="How many of its examples have only blank inputs.")
    sorted: bool = Field(
        description="Whether they seem sorted by label, and that would cost accuracy, "
        "as the model keeps no examples to refit from."
    )
    first: list[dict[str, Any]] = Field(description="Its first examples, as `feedback` takes them.")


class FileColumn(BaseModel):
    name: str = Field(description="As the options take it. A key in an object comes after a dot.")
    role: str | None = Field(
        description="The option that gives its role, `other` for one of oplt's own, or null."
    )
    values: list[str] = Field(description="A few of its cells, cut short.")


class FilePreview(FileContents):
    columns: list[FileColumn] = Field(description="Those of a table. Other files have none.")
    sheets: list[str] = Field(description="Those of a workbook.")
    problem: str | None = Field(
        description="Why it cannot be read like this. It then counts as empty."
    )
    warnings: list[str] = Field(description="Signs that a column has the wrong role.")


class FileTaught(FileCounts, Logged):
    learned: int = Field(description="How many were learned before the reply.")
    duplicates: int = Field(description="How many had been learned before.")
    skipped: int = Field(description="How many the model refused. The notes name the first.")


@router.post(
    "/read-file",
    response_model=FileContents,
    response_description="What it holds.",
    responses=FILE_ERRORS,
    openapi_extra=FILE_BODY,
)
async def read_file(
    request: Request,
    name: ModelName,
    reading: Reading,
    filename: FileName = "upload",
    labelled: _Labelled = True,
) -> Response:
    """Say how a file would be read, and check all of it. Nothing is learned or kept."""
    served = await find_model(replica_of(request), name)
    async with receive_file(request, filename) as upload:
        reader = upload.reader(reading, served, labelled=labelled)
        contents = await upload.run(_contents, served, reader, FileSurvey(served.model))
    return reply(contents | {"notes": upload.notes})


@router.post(
    "/preview-file",
    response_model=FilePreview,
    response_description="What it holds, or why it cannot be read yet.",
    responses=FILE_ERRORS,
    openapi_extra=FILE_BODY,
)
async def preview_file(
    request: Request,
    name: ModelName,
    reading: Reading,
    filename: FileName = "upload",
    labelled: _Labelled = True,
    proposals: Annotated[
        bool, Query(description="Such inputs keep a machine's labels, as in the review queue.")
    ] = False,
) -> Response:
    """As `read-file`, for a person who chooses each column's role. Nothing is learned or kept.

    To choose, give each column's name under its role's parameter. An empty value says that no
    column has that role, and a role that is left out is as the model remembers it, or as usual.
    """
    served = await find_model(replica_of(request), name)
    reading = reading | {"proposals": proposals}

    def preview(upload: Upload) -> dict[str, Any]:
        reader, survey = upload.reader(reading, served, labelled=labelled), FileSurvey(served.model)
        try:
            found = _contents(served, reader, survey) | {"problem": None}
            found["warnings"] = survey.warnings(reader)
        except FormatError as error:
            found = _summary(served, reader, FileSurvey(served.model))
            found |= {"problem": str(error), "warnings": []}
            if reader.format is None:  # Its columns may only have unusual names.
                as_csv = reading | {"format": "csv"}
                reader = Upload(upload.file).reader(as_csv, served, labelled=labelled)
                with suppress(FormatError):
                    next(iter(reader), None)
        return found | {"columns": columns_of(reader), "sheets": reader.origin.sheets}

    async with receive_file(request, filename) as upload:
        found = await upload.run(preview, upload)
    return reply(found | {"notes": upload.notes})


@router.put(
    "/table-layout",
    dependencies=[WRITE],
    status_code=202,
    response_model=Logged,
    response_description="It is in the log.",
    openapi_extra=request_body(_LAYOUT),
)
async def remember_layout(request: Request, name: ModelName) -> Response:
    """Set the setting `table_layout`, as `oplt send` does with the flags that read its file."""
    served = await find_model(replica := replica_of(request), name)
    body = parse_json(await read_json_bytes(request), "body")
    if not isinstance(body, dict) or body.keys() != {"table_layout"}:
        raise InputError("body", 'must be as in {"table_layout": "--text-column Memo"}')
    parse_layout(check_string("table_layout", body["table_layout"]))
    check_learning(served)
    receipt = await replica.writer.submit(served, Configure(settings=body))
    return reply({"position": str(receipt.position)}, 202)


@router.post(
    "/feedback-file",
    dependencies=[WRITE],
    response_model=FileTaught,
    response_description="All of it is in the log.",
    responses=FILE_ERRORS
    | NO_ENCODER
    | error_response(429, "The learner is too far behind. Send the file again later."),
    openapi_extra=FILE_BODY,
)
async def feedback_file(
    request: Request,
    name: ModelName,
    reading: Reading,
    filename: FileName = "upload",
    source: Annotated[str | None, Query(description="That of examples that name none.")] = None,
    again: Annotated[
        str,
        Query(pattern="^[0-9a-z]{0,32}$", description="A word not used before teaches it anew."),
    ] = "",
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> Response:
    """Teach a file as `oplt send` does. Unless every line is good or skipped, none is logged.

    The model learns only what it lacks, so send the file again after a failure, an undo or an
    import. Erased records are left out. The model remembers how a table was read.
    """
    served = await find_model(replica := replica_of(request), name)
    check_learning(served)
    if source is not None:
        source = served.limits.check_label("source", source)
    async with receive_file(request, filename) as upload:
        await reach_end_of_log(replica, served, timeout)  # Its labels may be in a new vocabulary.
        reader, check = upload.reader(reading, served, labelled=True), partial(_check, served)
        await upload.run(deque, checked(reader, served.limits, check), 0)
        # The file is good, and its notes are taken. Now it is read again, to be sent.
        unnoted = Upload(upload.file).reader(reading, served, labelled=True)
        unnoted.options = reader.options
        if reader.layout != reader.options.layout:
            await replica.writer.submit(served, Configure(settings={"table_layout": reader.layout}))
        own_name = filename if "filename" in request.query_params else None
        sending = Sending(unnoted, source, again, upload.notes.append, own_name)
        batches = sending.batches()
        while batch := await upload.run(next, batches, None):
            try:
                if reader.bad_lines:
                    await upload.run(_find_bad_line, served, batch)
                body = await upload.run(_body_of, served, batch)
                # An id that refers to nothing is left to the fold, which skips it and says why.
                await body.join_earlier(request, served, timeout)
                if body.needs_embedding(settings := served.model.recipe.settings):
                    await upload.run(body.embed, settings)
            except ConflictError:
                raise
            except InputError as error:
                sending.refused(batch, error.field, str(error))
                continue
            receipt = await replica.writer.submit(served, body.event, timeout, sending.key(batch))
            told = acknowledgement(receipt, len(batch), len(body.erased), body.note(settings))
            sending.accepted(batch, told)
    counts = {one: sending.counts[one] for one in ("learned", "duplicates", "skipped", "erased")}
    told = {"notes": upload.notes, "position": sending.position or str(served.position)}
    return reply(_counts(unnoted, sending.counts["accepted"]) | counts | told)


def _contents(served: ServedModel, reader: Reader, survey: FileSurvey) -> dict[str, Any]:
    check = partial(_check, served) if reader.options.labelled else lambda example: None
    for example in checked(reader, served.limits, check):
        survey.update(example, is_erased=served.is_erased(example))
    return _summary(served, reader, survey)


def _summary(served: ServedModel, reader: Reader, survey: FileSurvey) -> dict[str, Any]:
    model, families = served.model, served.model.labels.families
    labels = [label for label in survey.labels if not (families and families.is_mark(label))]
    return _counts(reader, survey.examples) | {
        "labels": len(labels),
        "new_labels": sum(model.labels.find(label) is None for label in labels),
        "by_machine": survey.by_machine,
        "without_input": survey.without_input,
        "first": survey.first,
        "erased": survey.erased,
        "sorted": survey.order.is_sorted and not keeps_examples(model.recipe.settings),
    }


def _check(served: ServedModel, example: Example) -> None:
    """Raise what `POST /feedback` would for a well-formed example."""
    model = served.model
    if served.is_erased(example):  # Its labels may have gone with it.
        return
    served.limits.check_size("the example", len(orjson.dumps([example.to_dict()])))
    try:
        model.labels.check_example(example.labels, model.recipe.settings)
    except UnknownLabelError:
        raise
    except InputError:
        pass  # It depends on the examples before this one, so the fold decides.


def _find_bad_line(served: ServedModel, batch: list[Row]) -> None:
    for index, row in enumerate(batch):
        try:
            served.limits.read_example(row.example.to_dict())
            _check(served, row.example)
        except InputError as error:
            raise InputError(f"[{index}]", str(error)) from None


def _body_of(served: ServedModel, batch: list[Row]) -> FeedbackBody:
    PRIORITY.yield_to_predictions()
    return FeedbackBody(served, orjson.dumps([row.example.to_dict() for row in batch]), False)


def _counts(reader: Reader, examples: int) -> dict[str, Any]:
    left_out = {"bad_lines": reader.bad_lines, "unlabelled": reader.unlabelled}
    left_out["model_labelled"] = reader.model_labelled
    return {"format": reader.format, "examples": examples} | left_out
