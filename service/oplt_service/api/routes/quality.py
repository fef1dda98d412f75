"""The route that reports how well a model predicts."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from oplt_service.api.bodies import reply
from oplt_service.api.lookup import CaughtUp
from oplt_service.api.schemas import Reached

router = APIRouter(prefix="/v1/models/{name}", tags=["operate"])
_Time = Annotated[float, Field(description="The log's time, in Unix seconds.")]
_Interval = Annotated[list[float] | None, Field(description="Its 95% interval: low, high.")]


class Progress(BaseModel):
    examples: int = Field(description="The examples learned since the figures began.")
    sampled: int = Field(description="Those of them that were predicted first.")


class Figures(Progress):
    p_at_1: float | None = Field(alias="p@1", description="How often the best label was right.")
    p_at_5: float | None = Field(alias="p@5", description="The share of the top 5 that was right.")
    recall_at_5: float | None = Field(
        alias="recall@5", description="The share of the true labels that was in the top 5."
    )
    new_label_rate: float | None = Field(
        description="New labels an example, over the latest 10,000."
    )


class Reading(Figures):
    time: _Time


class AtThreshold(BaseModel):
    threshold: float = Field(description="The lowest score that is accepted.")
    precision: float | None = Field(description="The share of accepted labels that was right.")
    recall: float | None = Field(description="The share of the true labels that was accepted.")
    coverage: float | None = Field(description="The share of samples with an accepted label.")
    accepted: int = Field(description="How many labels were accepted.")
    precision_interval: _Interval
    recall_interval: _Interval
    coverage_interval: _Interval


class Alarm(Progress):
    time: _Time
    metric: str = Field(description="The figure that fell, such as `p@1`.")
    before: float = Field(description="Its value before the fall.")
    after: float = Field(description="Its value after the fall.")


class Agreement(BaseModel):
    sampled: int = Field(description="The samples that it rests on: a source's latest 200.")
    p_at_1: float | None = Field(alias="p@1", description="How often the best label was right.")
    interval: _Interval


class SourceQuality(Agreement):
    source: str | None = Field(description="Null for the examples without one.")
    others: Agreement = Field(description="The same for the other sources that are not flagged.")
    flagged: bool = Field(
        description="Whether it has disagreed with the model far more than they. The flag ends "
        "with an undo, or 1,000 of the model's samples after that stopped."
    )
    flagged_at: float | None = Field(description="When it was last flagged, in Unix seconds.")


class Quality(Figures, Reached):
    """A figure is null while there is nothing to measure it on."""

    window: int = Field(description="How many of the latest samples the figures rest on.")
    counts: dict[str, int] = Field(description="How many samples each figure rests on.")
    intervals: dict[str, _Interval] = Field(description="The 95% interval of each figure.")
    sample_every: int = Field(description="One example in this many is a sample.")
    history: list[Reading] = Field(description="Earlier readings, oldest first.")
    thresholds: list[AtThreshold] = Field(description="What each threshold would have given.")
    alarms: list[Alarm] = Field(description="The latest drift alarms, oldest first.")
    total_alarms: int = Field(description="All that were ever raised.")
    drifting: bool = Field(description="Whether the latest alarm lies within the window.")
    sources: list[SourceQuality] = Field(description="The latest 100, those flagged first.")
    flagged_sources: int = Field(description="How many are flagged.")


@router.get("/quality", response_model=Quality, response_description="The live figures.")
async def quality(served: CaughtUp) -> Response:
    """How well the model predicted examples just before it learned them.

    The first 256 examples are sampled, and then one in `sample_every`, unless they are partial. The
    figures rest on the latest 1,000 samples, and their intervals are Wilson's. They describe the
    feedback that comes: if only doubtful cases are reviewed, they are lower than on all traffic.
    `history` has up to 256 evenly spaced readings, and `thresholds` counts each sample's eight best
    labels. Emptying or importing the model starts all figures anew, and a rebuild that leaves
    examples out empties the window.

    ADWIN's test, with δ = 0.0001, watches whether each sample's best label was right. A fall raises
    an alarm, which takes some tens of samples after a sharp shift and more after a slight one. A
    rise raises none. The model goes on learning either way.
    """
    every = served.model.recipe.settings.sample_every
    standing = {"sample_every": every, "position": str(served.position)}
    return reply(await asyncio.to_thread(served.state.quality.report) | standing)
