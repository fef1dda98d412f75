"""Everything that the fold has made of a log so far."""

from collections import deque
from dataclasses import asdict, dataclass, field, replace

from oplt.model import Model
from oplt.recipe import VERSION
from oplt_service.errors import UnknownModelError
from oplt_service.events import START, Cursor, Limits, Position
from oplt_service.monitoring.quality import Quality
from oplt_service.replica.state.duplicates import DuplicateWindow
from oplt_service.replica.state.erased_records import ErasedRecords
from oplt_service.replica.state.erasure import Erasure
from oplt_service.replica.state.lineage import Attempt, ImportedFile, Lineage, Rules, Status

SKIPPED_KEPT = 1000
_FILES_KEPT = 100
# Beyond its own count, a model takes Python's objects and live figures, and the unused ends of its
# arrays' huge pages, which can double a small one.
_OVERHEAD, _UNUSED = 500_000, 6_000_000
_IMPORTED = (
    "The model started from an imported file, and what that file learned cannot be checked. If it "
    "learned these examples, import one that did not, or erase again with accept_incomplete, "
    "which drops it."
)


@dataclass(frozen=True)
class Skipped:
    """An event, or one example of it, that was not learned."""

    position: str
    example: int | None
    """The example's index in its event."""
    id: str | None
    reason: str


@dataclass
class State:
    cursor: Cursor = START
    origin: Cursor = START
    """The first entry ever applied. It tells this stream from a later one of the same name."""
    logged_bytes: int = 0
    started: Position = START.position
    """The latest creation or deletion. No earlier event bears on the model."""
    snapshot_due: Position = START.position
    """That, or the latest switch, after which a snapshot is due at once."""
    discarded: Position = START.position
    """The latest deletion or emptying. No text that was logged before it may stay stored."""
    switched: Position = START.position
    """The latest switch that rewound the cursor. Met again on the way forward, it is ignored."""
    files: dict[str, Position] = field(default_factory=dict)
    """The positions of the latest switches, by the names of their files."""

    model: Model | None = None
    recipe_version: int = 0
    """Replicas that learn by this version of the rules have the same state. 0 if none do."""
    limits: Limits = field(default_factory=Limits)
    window: DuplicateWindow = field(default_factory=DuplicateWindow)
    """The ids and keys of what the present model has learned."""
    window_at_import: DuplicateWindow = field(default_factory=DuplicateWindow)
    """An import of event format 2 kept the window. A rebuild from its file starts with this one,
    and so drops the same retries."""
    quality: Quality = field(default_factory=Quality)
    n_learned: int = 0
    """The examples that feedback has taught. Unlike the model's count, no switch lowers it."""
    n_skipped: int = 0
    skipped: deque[Skipped] = field(default_factory=lambda: deque(maxlen=SKIPPED_KEPT))
    lineage: Lineage = field(default_factory=Lineage)
    rebuild: Attempt | None = None
    """The latest one, running or not."""
    erasures: list[Erasure] = field(default_factory=list)
    """In the order in which they came, and so in which they end."""
    erased: ErasedRecords = field(default_factory=ErasedRecords)
    """Like `strays` and `n_erased`, it outlives the model: a later one may get the same files."""
    strays: dict[Position, list[int]] = field(default_factory=dict)
    """Erased records that were logged again, unchecked or under another source, and are still
    stored. By entry, their indexes; none means all of an entry that cannot be read."""
    n_erased: int = 0
    """The examples that were left out because they had been erased."""

    @property
    def forgot_at(self) -> Position | None:
        """The latest emptying, import or undo, after which the model may lack what it was sent."""
        lineage = self.lineage
        imports = [lineage.rules[0].since] if lineage.lacks == "import" else []
        undos = [one.switched for one in lineage.exclusions if one.switched]
        latest = max([self.discarded, *imports, *undos])
        return None if latest == START.position else latest

    @property
    def needs_upgrade(self) -> bool:
        """Whether other replicas of this release may have other bits at the same position."""
        return self.model is not None and self.recipe_version < VERSION

    @property
    def is_erasing(self) -> bool:
        erasures = self.erasures
        return self.model is not None and bool(erasures) and erasures[-1].ended is None

    @property
    def has_unremembered_erasures(self) -> bool:
        """Whether there are erasures of event format 2 whose records are not yet kept out."""
        is_unremembered = bool(self.erasures) and "" not in self.erased.tables
        return is_unremembered and self.model is not None and not self.erasures[0].key

    @property
    def running_rebuild(self) -> Attempt | None:
        rebuild = self.rebuild
        return rebuild if rebuild and rebuild.status == "running" else None

    @property
    def waiting_rebuild(self) -> Attempt | None:
        """One that was found clearly worse. It holds no model or lease: consent starts it anew."""
        rebuild = self.rebuild
        return rebuild if rebuild and rebuild.status == "waiting" else None

    @property
    def bytes(self) -> int:
        """About how much memory it takes."""
        if (model := self.model) is None:
            return 0
        size = model.memory_bytes
        hashes = self.window.bytes + self.window_at_import.bytes + self.erased.bytes
        return size + min(size, _UNUSED) + hashes + _OVERHEAD

    def require_model(self) -> Model:
        if (model := self.model) is None:
            raise UnknownModelError("The model does not exist; create it with PUT.")
        return model

    def is_rebuilding(self, token: str) -> bool:
        rebuild = self.running_rebuild
        return rebuild is not None and rebuild.token == token

    def start_over(self, model: Model | None, at: Position) -> None:
        self.started = self.snapshot_due = at
        if self.model is not None:
            self.discarded = at
        self.window, self.n_learned, self.n_skipped = DuplicateWindow(), 0, 0
        self.skipped.clear()
        self.replace_model(model, at, "The model was emptied meanwhile.")
        # What an undo left out, it names by ids and sources.
        self.rebuild = (
            None if model is None else self.rebuild and replace(self.rebuild, exclusions=[])
        )

    def replace_model(self, model: Model | None, at: Position, cause: str) -> None:
        """Take a model that no earlier event has shaped. The cursor is just before `at`."""
        self.end_rebuild(at, "cancelled", cause)
        self.model, self.quality, self.lineage = model, Quality(), Lineage(after=self.cursor)
        self.window_at_import = DuplicateWindow()
        self.note_rules(at)

    def note_rules(self, at: Position) -> None:
        if self.model is not None:
            self.lineage.rules.append(
                Rules(at, self.model.recipe.settings.to_dict(), asdict(self.limits))
            )

    def note_switch(self, file: str, at: Position) -> None:
        self.snapshot_due = at
        self.note_file(file, at)

    def note_file(self, file: str, at: Position) -> None:
        self.files = dict([*self.files.items(), (file, at)][-_FILES_KEPT:])

    def end_rebuild(self, at: Position, status: Status, detail: str | None = None) -> None:
        """An erasure goes on after a failed rebuild, and gets another after a cancelled one."""
        if status == "cancelled" and (waiting := self.waiting_rebuild):
            self.rebuild = replace(waiting, status=status, ended=at, detail=detail)
        if (rebuild := self.running_rebuild) is None:
            return
        detail = " ".join(filter(None, [detail, rebuild.detail])) or None
        if status != "cancelled":
            problems, notes = [_IMPORTED] * bool(self.lineage.imported), [*filter(None, [detail])]
            if status == "failed":
                problems, notes = [f"The model still holds what it learned from them. {detail}"], []
            self.erasures = [
                replace(one, rebuilt=at, problems=problems, notes=notes)
                if one.position in rebuild.erases
                else one
                for one in self.erasures
            ]
        self.rebuild = replace(rebuild, status=status, ended=at, detail=detail)

    def note_import(self, file: ImportedFile) -> None:
        """The file may be an export from before an erasure that is just ending."""
        self.lineage.lacks, self.lineage.imported = "import", file
        self.window_at_import = self.window.copy()
        self.erasures = [
            replace(one, problems=[_IMPORTED]) if one.rebuilt and not one.ended else one
            for one in self.erasures
        ]

    def skip(self, skipped: Skipped) -> None:
        self.n_skipped += 1
        self.skipped.append(skipped)
