"""Everything that the fold has made of a log so far. Written to a file, it is a snapshot."""

import struct
from collections import deque
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import orjson

import oplt
from oplt_service.archive import DamagedError
from oplt_service.events import START, Cursor, Limits, Position
from oplt_service.monitoring.quality import Quality
from oplt_service.replica.lineage import Attempt, Lineage, Rules, Status
from oplt_service.replica.window import Window

if TYPE_CHECKING:
    from oplt import OPLT

SKIPPED_KEPT = 1000
_MAGIC = b"OPLTSNAP"
_VERSION = 1
_HEAD = struct.Struct("<8sIQ")  # magic, version, size of the JSON header


class Skipped(NamedTuple):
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
    born: Position = START.position
    """The latest creation or deletion. No earlier event bears on the model."""
    milestone: Position = START.position
    """That, or the latest switch, after which a snapshot is due at once."""
    switched: Position = START.position
    """The latest switch that rewound the cursor. Met again on the way forward, it is passed."""
    files: dict[str, str] = field(default_factory=dict)
    """The positions of the latest switches, by the names of their files."""

    model: "OPLT | None" = None
    limits: Limits = field(default_factory=Limits)
    window: Window = field(default_factory=Window)
    quality: Quality = field(default_factory=Quality)
    n_learned: int = 0
    """The examples that feedback has taught. Unlike the model's count, no switch lowers it."""
    n_skipped: int = 0
    skipped: deque[Skipped] = field(default_factory=lambda: deque(maxlen=SKIPPED_KEPT))
    lineage: Lineage = field(default_factory=Lineage)
    rebuild: Attempt | None = None
    """The latest one, running or not."""

    @property
    def running_rebuild(self) -> Attempt | None:
        rebuild = self.rebuild
        return rebuild if rebuild and rebuild.status == "running" else None

    def is_rebuilding(self, token: str) -> bool:
        rebuild = self.running_rebuild
        return rebuild is not None and rebuild.token == token

    def start_over(self, model: "OPLT | None", at: Position) -> None:
        self.born = self.milestone = at
        self.window, self.n_learned, self.n_skipped = Window(), 0, 0
        self.skipped.clear()
        self.replace_model(model, at, "The model was emptied meanwhile.")
        if model is None:
            self.rebuild = None

    def replace_model(self, model: "OPLT | None", at: Position, cause: str) -> None:
        """Take a model that owes nothing to the events so far. The cursor is just before `at`."""
        self.end_rebuild(at, "cancelled", cause)
        self.model, self.quality, self.lineage = model, Quality(), Lineage(after=self.cursor)
        self.note_rules(at)

    def note_rules(self, at: Position) -> None:
        if self.model is not None:
            self.lineage.rules.append(Rules(at, self.model.settings.to_dict(), asdict(self.limits)))

    def end_rebuild(self, at: Position, status: Status, detail: str | None = None) -> None:
        if rebuild := self.running_rebuild:
            self.rebuild = rebuild.but(status=status, ended=at, detail=detail)

    def skip(self, skipped: Skipped) -> None:
        self.n_skipped += 1
        self.skipped.append(skipped)

    def save(self, file: BinaryIO) -> None:
        """Write a header, the duplicate window, and then the library's model file."""
        table = self.window.table()
        header = orjson.dumps(
            {
                "cursor": str(self.cursor),
                "origin": str(self.origin),
                "logged_bytes": self.logged_bytes,
                "born": str(self.born),
                "milestone": str(self.milestone),
                "switched": str(self.switched),
                "files": self.files,
                "has_model": self.model is not None,
                "limits": asdict(self.limits),
                "window": [self.window.examples, self.window.oldest, table.shape[1]],
                "quality": self.quality.to_json(),
                "n_learned": self.n_learned,
                "n_skipped": self.n_skipped,
                "skipped": [list(skipped) for skipped in self.skipped],
                "lineage": self.lineage.model_dump(mode="json"),
                "rebuild": self.rebuild and self.rebuild.model_dump(mode="json"),
            }
        )
        file.write(_HEAD.pack(_MAGIC, _VERSION, len(header)) + header)
        file.write(table.data)
        if self.model is not None:
            self.model.save(file)

    @classmethod
    def load(cls, file: BinaryIO) -> "State":
        try:
            magic, version, size = _HEAD.unpack(file.read(_HEAD.size))
            if (magic, version) != (_MAGIC, _VERSION):
                raise DamagedError("it has a format that this release cannot read")
            header = orjson.loads(file.read(size))
            examples, oldest, entries = header["window"]
            window = Window(examples, oldest)
            window.read_table(file, entries)
            return cls(
                cursor=Cursor.parse(header["cursor"]),
                origin=Cursor.parse(header["origin"]),
                logged_bytes=header["logged_bytes"],
                born=Position.parse(header["born"]),
                milestone=Position.parse(header["milestone"]),
                switched=Position.parse(header["switched"]),
                files=header["files"],
                model=oplt.OPLT.load(file) if header["has_model"] else None,
                limits=Limits(**header["limits"]),
                window=window,
                quality=Quality.from_json(header["quality"]),
                n_learned=header.get("n_learned", 0),
                n_skipped=header["n_skipped"],
                skipped=deque((Skipped(*row) for row in header["skipped"]), SKIPPED_KEPT),
                lineage=Lineage.model_validate(header["lineage"]),
                rebuild=header["rebuild"] and Attempt.model_validate(header["rebuild"]),
            )
        except (struct.error, KeyError, TypeError, ValueError) as error:
            raise DamagedError(f"it is not a valid snapshot: {error}") from None
