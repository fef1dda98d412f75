"""The events that change a model. Their fields, and their defaults, are a stored format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from oplt.data import edits
from oplt.data.concept import Concept, check_concepts
from oplt.data.example import check_name
from oplt_service.events.entry import Position

_Recipe = dict[str, Any] | None
_LimitValues = dict[str, Annotated[int, Field(ge=1, le=2**53)]]
_PositionText = Annotated[str, AfterValidator(lambda text: str(Position.parse(text)))]
_Count = Annotated[int, Field(ge=0, le=2**53)]
_Token = Annotated[str, StringConstraints(pattern=r"^[0-9a-f-]{1,64}$")]
_Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
_HashKey = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{0,64}$")]
_Name = Annotated[str, AfterValidator(lambda text: check_name("", text))]
Counts = list[list[int]]


@dataclass(slots=True)
class Feedback:
    """One example or an array of them, as JSON that nobody has to have checked."""

    json: bytes
    lacks_erased: bool = False
    """Whether each `null` in the array stands for an erased record that was left out."""
    served: Counts | None = None
    """The scores that its replica had served since its last feedback. They are applied first."""
    needs_format_3: bool = False
    """For `encode`: a reader of format 2 would skip an example, for a field or lack of input."""


class Change(BaseModel):
    """Any event but feedback. Its `type` in the log is its class's name in lower case."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    old_rules: bool = False
    """Set by `decode` on an edit, a rebuild or a switch from before format 3, which replays as it
    did: an edit may use a former name, and an undo or an import forgets no key or id."""


class Create(Change):
    """Make the model, unless it exists. Without `recipe` it has recipe 1, with `settings`."""

    recipe: _Recipe = None
    settings: dict[str, Any] = {}
    limits: _LimitValues = {}


class Configure(Change):
    settings: dict[str, Any] = {}
    limits: _LimitValues = {}


class Clear(Change):
    """Forget all that was learned, and keep the settings. Without `recipe`, keep that too."""

    recipe: _Recipe = None


class Delete(Change):
    pass


class Vocabulary(Change):
    names: dict[str, str | None]
    teach: bool
    details: dict[str, dict[str, Any]] = {}
    """The other fields of each label's `Concept`, where it has any."""

    @classmethod
    def of(cls, concepts: Mapping[str, Concept], teach: bool) -> "Vocabulary":
        names, details = dict(edits.Vocabulary.of(concepts, teach).names), {}
        for label, concept in concepts.items():
            fields = concept.to_dict()
            if more := {
                name: fields[name] for name in fields if name not in ("name", "deprecated")
            }:
                details[label] = more
        return cls.model_construct(names=names, teach=teach, details=details)


class Taxonomy(Change):
    """Replace the taxonomy."""

    parents: dict[_Name, list[_Name]]
    names: dict[_Name, _Name] = {}


class Rename(Change):
    label: str
    to: str


class Merge(Change):
    labels: list[str]
    into: str


class Retire(Change):
    label: str


class Restore(Change):
    label: str


class Without(BaseModel):
    """The examples that have one of these sources or ids, or lie in this range of positions."""

    model_config = Change.model_config

    sources: list[str] = []
    ids: list[str] = []
    first: _PositionText | None = None
    last: _PositionText | None = None
    examples: dict[_PositionText, list[_Count]] = {}
    """Further ones, by their entry and their index in it."""


class Rebuild(Change):
    """Begin to make the model anew from the events before this one. A switch or `Abandon` ends it.

    The replica that logs it does the work, and holds a lease named by `token` while it lives.
    """

    token: _Token
    recipe: _Recipe = None
    """The new model's. Its settings are overridden by the old model's, and those by `settings`."""
    tree: str | None = None
    options: dict[str, Any] = {}
    epochs: Annotated[int, Field(ge=1, le=2**53)] = 1
    settings: dict[str, Any] = {}
    without: Without | None = None
    reinstate: bool = False
    """Whether to take back what earlier rebuilds left out."""
    accept_incomplete: bool = False
    compare_only: bool = False
    """Whether it ends with its comparison, and never switches."""
    accept_worse: bool = False
    """Whether it switches without a comparison."""
    accepts: _Token | None = None
    """The waiting rebuild that it carries out. It is refused if that one no longer waits."""
    erases: dict[_PositionText, dict[str, _Count]] = {}
    """The erasures that it is for, each with the counts of what was found for it."""
    erased_labels: list[_Token] = []
    """The hashes of the labels that only their examples used."""
    unmatched: dict[_PositionText, dict[str, list[_Count]]] = {}
    """For each of them, the indexes of the `ids` and of the `source`s that matched nothing."""


class Erase(Change):
    """Ask that the earlier examples of these ids or sources be erased. Both come as hashes."""

    key: _HashKey = ""
    """That of the hashes. Format 2 had none, and kept nothing out."""
    ids: list[_Hash] = []
    sources: list[_Hash] = []
    accept_incomplete: bool = False
    queued: _Count = 0
    """In format 2: how many records the request took from the review queue."""


class KeepOut(Change):
    """Leave these erased records out from now on."""

    key: _HashKey = ""
    records: list[Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{48}$")]] = []
    """Each is three hashes of 64 bits: a row of `ErasedRecords`."""
    strays: dict[_PositionText, list[_Count]] = {}
    """By entry, the indexes of examples that repeat them under other names, and go with them."""


class Admit(Change):
    """Stop leaving out the records of these ids or sources, or all that have this key."""

    key: _HashKey = ""
    ids: list[_Hash] = []
    sources: list[_Hash] = []
    everything: bool = False


class Erased(Change):
    """End the erasures up to this position, if they have had their rebuild."""

    through: _PositionText
    problems: list[str] = []
    notes: list[str] = []
    strays_before: _PositionText | None = None
    """Erased records that were logged again before this position are no longer stored."""


class Abandon(Change):
    """End a rebuild without a switch. It changes nothing if that rebuild has ended, except that
    it can cancel one that waits for consent."""

    rebuild: _Token
    reason: str
    cancelled: bool = False
    comparison: dict[str, Any] | None = None
    """Set if its comparison ends it. Unless that was all it was for, it then waits for consent."""


class Switch(Change):
    """Go on from a file in the store.

    Without `reaches` it is a model file, which replaces the model here. With it, the file is a
    snapshot taken at that earlier position, and the events since are applied to it again.
    """

    file: _Token
    checksum: str
    reaches: _PositionText | None = None
    skips: _PositionText | None = None
    """The position that an operator chose to skip, for whoever reads the archive."""
    limits: _LimitValues = {}
    """Of an import: all the limits, in case it creates the model."""
    rebuild: _Token | None = None
    """The rebuild that made the file. If that has ended, the event changes nothing."""
    counts: dict[str, _Count] = {}
    """What the rebuild made of the history's examples."""
    detail: str | None = None
    """What its caller should know of the result."""
    comparison: dict[str, Any] | None = None
    """The figures of the rebuilt model beside those of the present one."""
    all_former_names: bool = False
    """Whether the rebuilt model inherits them all, or only those of edits in the history."""
    from_import: bool = False
    """Whether the rebuild started from the imported model, and not from an empty one."""
    recipe_version: _Count = 0
    """Of an upgrade: the rules by which the file goes on learning. If the model was created,
    emptied, deleted or switched after `reaches`, the event changes nothing."""


class Refit(Change):
    """Take one step of a refit, if one is due. A replica logs it when feedback has paused."""


class Mark(Change):
    """Changes nothing. It gives a lost stream an entry to go on from, or an idle one a new end."""


Event = Feedback | Change
Edit = Rename | Merge | Retire | Restore


def as_edit(event: Edit | Vocabulary | Taxonomy) -> edits.LabelEdit:
    """The library's edit, which has the same name and fields.

    >>> as_edit(Rename(label="rye", to="bread"))
    Rename(label='rye', to='bread')
    """
    if isinstance(event, Vocabulary):
        listed = (label for label in event.details if label in event.names)
        given = {label: event.details[label] | {"name": event.names[label]} for label in listed}
        return edits.Vocabulary(event.names, event.teach, check_concepts(given, "details"))
    fields = event.model_dump(exclude={"old_rules"})
    edit: edits.LabelEdit = getattr(edits, type(event).__name__)(**fields)
    return edit
