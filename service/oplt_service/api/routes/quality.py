"""The route that reports how well a model predicts."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from oplt_service.api.bodies import reply
from oplt_service.api.lookup import CaughtUp
from oplt_service.api.model_info import Explanation, Unknown
from oplt_service.api.schemas import NamedLabel, Reached

router = APIRouter(prefix="/v1/models/{name}", tags=["operate"])
_Time = Annotated[float, Field(description="The log's time, in Unix seconds.")]
_Interval = Annotated[list[float] | None, Field(description="Its 95% interval: low, high.")]


class Progress(BaseModel):
    examples: int = Field(description="The examples learned since the figures began.")
    sampled: int = Field(description="The complete ones among them that were predicted first.")


class Figures(Progress):
    p_at_1: float | None = Field(alias="p@1", description="How often the best label is right.")
    p_at_5: float | None = Field(alias="p@5", description="The share of the top 5 that is right.")
    recall_at_5: float | None = Field(
        alias="recall@5", description="The share of the true labels that is in the top 5."
    )
    new_label_rate: float | None = Field(
        description="New labels an example, over the latest 10,000."
    )


class Reading(Figures):
    time: _Time


class AtThreshold(BaseModel):
    threshold: float = Field(description="The lowest score that is accepted.")
    precision: float | None = Field(description="The share of accepted labels that is right.")
    recall: float | None = Field(description="The share of the true labels that is accepted.")
    coverage: float | None = Field(description="The share of inputs with an accepted label.")
    accepted: int = Field(description="The checked labels that the precision is worth.")
    precision_interval: _Interval
    recall_interval: _Interval
    coverage_interval: _Interval


class Alarm(Progress):
    time: _Time
    metric: str = Field(description="The figure that fell, such as `p@1`.")
    before: float | None = Field(description="Its value before the fall, if known.")
    after: float | None = Field(description="Its next reading, or until then its present value.")


class Basis(BaseModel):
    examples: int = Field(description="Those that the model predicted before it learned them.")
    fair_examples: int = Field(description="How many fairly drawn ones those are worth.")
    knows_traffic: bool = Field(
        description="Whether the figures are for the inputs that it served. If not, they are for "
        "those that got feedback."
    )
    selective: bool = Field(
        description="Whether right and wrong answers seem to get feedback at different rates."
    )
    labelled_by: Literal["person", "machine"] = Field(
        description="Whose examples those are. With `machine`, people have given too few, and the "
        "figures are only agreement with the machine."
    )


class Disagreement(BaseModel):
    machine: NamedLabel = Field(description="The label that the machine gives.")
    people: NamedLabel = Field(description="The one that people give to such inputs.")
    examples: int = Field(description="How many of the machine's are learned under the latter.")


class FeedbackRates(BaseModel):
    right: float = Field(description="The share of right answers that get feedback.")
    wrong: float = Field(description="The share of wrong answers that get feedback.")


class Agreement(BaseModel):
    sampled: int = Field(
        description="The examples that it rests on: the latest 200 of a source that were ranked."
    )
    p_at_1: float | None = Field(alias="p@1", description="How often they had the best label.")
    interval: _Interval


class SourceQuality(Agreement):
    source: str | None = Field(description="Null for the examples without one.")
    others: Agreement = Field(
        description="The same for the other sources, but for those flagged and machines."
    )
    flagged: bool = Field(
        description="Whether its labels were far less often near the top than theirs. The flag "
        "ends with an undo, or 1,000 of the model's samples after that stopped."
    )
    flagged_at: float | None = Field(description="When it was last flagged, in Unix seconds.")


class Quality(Figures, Reached):
    """A figure is null while the model cannot know it."""

    explanation: Explanation
    unknown: Unknown
    basis: Basis = Field(description="What the figures rest on.")
    feedback_rates: FeedbackRates | None = Field(
        description="As the model reckons them. Null unless it knows its traffic."
    )
    window: int = Field(description="The size of a fair sample that would be as sure of P@1.")
    counts: dict[str, int] = Field(description="The same for each figure; 0 if it is null.")
    intervals: dict[str, _Interval] = Field(description="The 95% interval of each figure.")
    sample_every: int = Field(description="The model's setting.")
    history: list[Reading] = Field(description="Earlier readings, oldest first.")
    thresholds: list[AtThreshold] = Field(description="What each threshold gives, if known.")
    alarms: list[Alarm] = Field(description="The latest drift alarms, oldest first.")
    total_alarms: int = Field(description="All that were ever raised.")
    drifting: bool = Field(description="True for 1,000 samples after an alarm, or until an undo.")
    sources: list[SourceQuality] = Field(description="The latest 100, those flagged first.")
    flagged_sources: int = Field(description="How many are flagged.")
    disagreements: list[Disagreement] = Field(
        description="Where a machine systematically differs from people; most examples first."
    )


@router.get("/quality", response_model=Quality, response_description="The live figures.")
async def quality(served: CaughtUp) -> Response:
    """How good the model now is, on all traffic.

    The model predicts examples before it learns them, which keeps its scores true. The figures are
    the mean of those scores over recent inputs, so they hold under corrections alone or partial
    feedback, and a rebuilt or imported model brings its own. `thresholds` counts each input's five
    best labels. `history` has up to 256 evenly spaced readings; emptying or importing the model
    starts it anew, with the alarms and the sources.

    An alarm is raised at a collapse: when more errors are reported than the served scores allow
    for, or when the labels that correct errors are no longer near the top. One is also raised at a
    decline: when P@1 stays 12 points below its peak since the last alarm. A change in which answers
    get feedback raises none. The model goes on learning either way.
    """
    model = served.model
    standing = {
        "sample_every": model.recipe.settings.sample_every,
        "position": str(served.position),
    }
    return reply(await asyncio.to_thread(served.state.quality.report, model) | standing)
