"""Which columns of a table, or keys of JSON objects, are read for what.

Columns are found by their names, in any letter case. For any other name, give the flag. An empty
name, as in `--id-column ''`, says that no column has that role.

- Text (`--text-column`): `text`, `title`, `abstract`, `description`, `summary`, `body`, `content`,
  `headline`, `question`, `sentence`, `document`, `message`, `comment` or `review`. Several text
  columns become fields, named in lower case with `_` for spaces. JSON keys keep their spelling.
- Several labels (`--label-column`): `labels`, `subject_uris`, `uris`, `tags`, `subjects`,
  `categories`, `classes`, `topics` or `keywords`.
- One label (`--label-column`): `label`, `tag`, `category`, `class`, `topic`, `target` or `intent`.
- A model's family (`--families`): the column of its name. In the column `queue`, `billing` is the
  label `queue:billing`. `[]` says that none of the family applies, and a blank says nothing of it.
- The id (`--id-column`): `id` or `document_id`.
- The weight (`--weight-column`) has no usual name, as a column `weight` is more often a thing's. It
  is from 0.001 to 100, and a blank is 1.
- A category (`--category-column`) becomes the feature `name=value`, and a number
  (`--number-column`) becomes the feature `name`.
- 0/1 columns (`--indicators`) may also hold `true`, `yes` or `x`, and `false`, `no` or a blank. A
  row that is blank in all of them is not labelled yet.

Columns that repeat are read as one: `Labels,Labels` as Jira writes them, `Labels,Labels.1` as
pandas does, `labels/0,labels/1`, or `Tag 1,Tag 2`. A name with dots, such as `labels.name` or
`fields.summary`, reaches into the objects that a column holds, also where they are printed in a
cell. Usual names are also found inside `fields`, `data` and the like.

A flag overrides what the model remembers for that role, and what it remembers overrides the usual
names. A table that lacks a column which the model learned from is read without it, with a note.

A row whose `labelled_by` is `model`, as in the review queue's download, holds a model's own guess.
It is left out and counted, unless it has `corrected_labels`. With `machine` it is a machine's
example, and with any other word a person's. In such a table, `source` and `features` are those of
each example.

A table of nothing but ids and labels corrects the earlier examples of those ids. It may have a 0/1
column `withdrawn`, beside the labels or in their place, for the examples to withdraw.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import chain

from oplt.data.example import MACHINE
from oplt.data.layout import INPUTS, ROLES, USUAL_TEXT, Layout
from oplt.errors import InputError
from oplt.formats import review
from oplt.formats.cells import as_indicator
from oplt.formats.header import Column, Header
from oplt.formats.options import Options
from oplt.formats.source import flag, listed, quoted
from oplt.formats.tables import column_key

TEXTS = (
    *("text", "title", "abstract", "description", "summary", "body", "content", "headline"),
    *("question", "sentence", "document", "message", "comment", "review"),
)
URIS = ("subject_uris", "uris")
SEVERAL = ("labels", *URIS, "tags", "subjects", "categories", "classes", "topics", "keywords")
LABELS = (*SEVERAL, "label", "tag", "category", "class", "topic", "target", "intent")
IDS = ("id", "document_id")
_SINGLE = ("number_column", "id_column", "weight_column")
_ANSWERS = ("label_column", "indicators")


def header_names(options: Options) -> tuple[set[str], set[str]]:
    """The keys by which a header is known: those of inputs, and those of labels."""
    given, remembered = options.given, options.remembered

    def keys(roles: Sequence[str], usual: Iterable[str]) -> set[str]:
        named = chain(*(given.get(role, remembered.get(role, ())) for role in roles))
        names = [*named, *(() if roles[0] in given else usual)]
        return {column_key(one) for name in names for one in (name, name.split(".")[0])} - {""}

    others = (*_one_by_one(options.indicators), *options.families, review.CORRECTED)
    return keys(INPUTS, TEXTS), keys(_ANSWERS, LABELS) | {*map(column_key, others)}


class Roles:
    """The columns of each role. Raises `InputError`, whose rule is what the header lacks.

    Args:
        is_json: Objects may leave keys out, and one that has `text` has no other usual text.
        has_input: Whether the rows have an input outside these columns.
    """

    def __init__(
        self, header: Header, options: Options, *, is_json: bool = False, has_input: bool = False
    ) -> None:
        self._header, self._options, self.is_json = header, options, is_json
        self.of: dict[str, list[Column]] = {role: [] for role in ROLES}
        self.lacking: Layout = {}
        """The inputs that are remembered or, in JSON, named, but that the table has not."""
        self.places: list[str] = []
        """The labels of the places in a 0/1 list."""
        self.families = {name: one for name in options.families if (one := header.repeated(name))}
        self.special = self._find_special()
        """The columns that oplt itself writes, and `withdrawn`, by key."""
        is_marked = options.labelled_by == MACHINE or review.LABELLED_BY in self.special
        self.reads_labels = options.labelled or (options.proposals and is_marked)
        given, remembered = options.given, dict(options.remembered)
        if given.keys() & _ANSWERS or review.CORRECTED in self.special:
            remembered = {role: remembered[role] for role in remembered.keys() - _ANSWERS}
        # What the user has named is settled first, so that nothing else can claim it.
        absent = {role: self._assign(role, given[role]) for role in ROLES if role in given}
        for role in ROLES:
            if role not in given and (lacks := self._assign(role, remembered.get(role, ()), True)):
                self.lacking |= {role: lacks} if role in INPUTS else {}
        # Usual names serve for a role unless a flag, given or remembered, has settled it.
        settled = {*given, *(role for role, names in remembered.items() if not any(names))}
        if not (self.of["id_column"] or "id_column" in settled):
            self.of["id_column"] = self._usual(IDS)[:1]
        self.is_by_id = options.labelled and not has_input and self._has_only_answers()
        self._check_named(absent)
        if self.is_by_id:
            self.lacking = {}
            self.special |= {one.key: one for one in self._usual(["withdrawn"])}
        self._find_labels()
        labels = {(one.places, one.path) for one in self.of["label_column"]}
        self.of["text_column"] = [
            one for one in self.of["text_column"] if (one.places, one.path) not in labels
        ]
        self.has_fields = len(self.of["text_column"]) + len(self.lacking.get("text_column", ())) > 1
        self.usual_texts: list[Column] = []
        if not (self.of["text_column"] or "text_column" in settled or self.is_by_id):
            self._find_texts(has_input)
        if not (has_input or self.is_by_id or any(self.of[role] for role in INPUTS)):
            cause = "has no text column"
            if names := listed([*chain(*self.lacking.values())]):
                cause = f"lacks {names}, which the model learned from, and {cause}"
            raise InputError("", f"{cause} of a usual name; name it with --text-column")
        if review.LABELLED_BY in self.special:
            self.special |= {one.key: one for one in self._usual(["source", "features"])}
            if "features" in self.special:
                self.lacking = {
                    role: self.lacking[role] for role in self.lacking.keys() & INPUTS[:1]
                }

    @property
    def used(self) -> list[Column]:
        return [*chain(*self.of.values(), self.special.values(), self.families.values())]

    def _find_special(self) -> dict[str, Column]:
        names = review.COLUMNS if self._header.exact(review.CORRECTED) else ()
        found = (self._header.exact(name) for name in (*names, review.LABELLED_BY))
        return {one.key: self._single(one) for one in found if one}

    def _assign(self, role: str, names: Sequence[str], if_free: bool = False) -> tuple[str, ...]:
        """Returns the names that match no column."""
        if role == "indicators":
            names = [*chain(*([n] if self._matching(role, n) else _one_by_one([n]) for n in names))]
        found = {name: self._matching(role, name) for name in names if name}
        absent = tuple(name for name, columns in found.items() if not columns)
        # Names that are no columns may be those of the places in a label cell's 0/1 list.
        lists = (self.of["label_column"] or self._usual(LABELS)) if role == "indicators" else []
        if lists and absent and len(absent) == len(found):
            self.places = [*absent] if not if_free or self._holds_lists(lists[0]) else []
            return ()
        columns = dict.fromkeys(chain(*found.values()))
        self.of[role] = self._free(columns) if if_free else [*columns]
        self.of[role] = [one for one in self.of[role] if one not in self.families.values()]
        return absent

    def _matching(self, role: str, name: str) -> list[Column]:
        """0/1 columns may also be given by a range `first..last`, or a pattern such as `tag_*`."""
        header, is_single = self._header, role in (*_SINGLE, "indicators")
        if column := (header.exact(name) if is_single else None) or header.find(name):
            return [self._single(column) if is_single else column]
        if role != "indicators":
            return []
        ends = [one.places[0] for one in map(header.exact, name.split("..")) if one]
        if len(ends) == 2 == len(name.split("..")):
            return [Column(header.names[at], (at,)) for at in range(min(ends), max(ends) + 1)]
        names = (one for one in header.names if fnmatchcase(column_key(one), column_key(name)))
        return [self._single(one) for one in map(header.exact, names) if one]

    def _single(self, column: Column) -> Column:
        if len(column.places) > 1:
            raise InputError("", f"has two columns named {quoted(column.key)}; rename one")
        return column

    def _free(self, columns: Iterable[Column | None]) -> list[Column]:
        """Those that have no role yet, and that lie in or around none that has."""
        taken = [(at, one.path) for one in self.used for at in one.places]
        return [
            one
            for one in columns
            if one is not None
            and not any(
                at in one.places and path[: len(one.path)] == one.path[: len(path)]
                for at, path in taken
            )
        ]

    def _usual(self, names: Sequence[str]) -> list[Column]:
        return self._free(map(self._header.repeated, names))

    def _likely(self, names: Sequence[str]) -> list[Column]:
        """Where no column has just such a name: numbered ones, or those inside an object."""
        if found := self._usual(names) or self._free(map(self._header.find, names)):
            return found
        for parent in self._header.inside(TEXTS, LABELS):
            inner = self._free(self._header.find(parent + name) for name in names)
            if found := [one for one in inner if self._header.cells(one)]:
                return found
        return []

    def _has_only_answers(self) -> bool:
        """Beside any column that may be an input, a row could mean something else."""
        roles = self.of["label_column"] + self.of["weight_column"] + self.of["id_column"]
        answers = [*roles, *self.families.values(), *self._usual([*LABELS, "withdrawn"])]
        places = {at for one in answers if not one.path for at in one.places}
        return bool(self.of["id_column"]) and len(places) == len(self._header.names)

    def _check_named(self, absent: Layout) -> None:
        for role, names in absent.items():
            is_needed = self.reads_labels or role not in (*_ANSWERS, "weight_column")
            if not names or not is_needed or (self.is_by_id and role in INPUTS):
                continue
            if not self.is_json or (role in ("text_column", *_ANSWERS) and not self.of[role]):
                if not (self.is_by_id and role in _ANSWERS and self._header.exact("withdrawn")):
                    noun = "key" if self.is_json else "column"
                    raise InputError("", f"has no {noun} {quoted(column_key(names[0]))}")
            elif role in INPUTS:
                self.lacking[role] = names

    def _find_labels(self) -> None:
        columns = self.of["label_column"]
        is_reviewed = review.CORRECTED in self.special
        only_withdraws = "withdrawn" in self.special and len(self._header.names) == 2
        if not self.reads_labels:
            return
        if self.families and not columns and "label_column" not in self._options.given:
            columns += self._usual(["labels"])
        if not (columns or self.of["indicators"] or self.families or is_reviewed or only_withdraws):
            found = self._likely(LABELS)
            if len(found) > 1 and found[0].key.rpartition(".")[2] not in ("labels", *URIS):
                flags = " or ".join(flag("--label-column", one.name) for one in found)
                cause = "has several columns that may be labels"
                raise InputError("", f"{cause}; give {flags}, or several of these")
            if not found:
                advice = "name it with --label-column"
                every = (Column(name, (at,)) for at, name in enumerate(self._header.names) if name)
                if flags := self._indicators_flag([*filter(self._holds_flags, self._free(every))]):
                    advice += f" or, for a 0/1 column for each label, give {flags}"
                raise InputError("", f"has no label column of a usual name; {advice}")
            columns += found[:1]
        names = self._header.names
        each = [one for one in columns if one.path]
        each += [Column(names[at], (at,)) for one in columns if not one.path for at in one.places]
        if len(each) > 1 and all(map(self._holds_flags, each)):
            advice = f"in place of --label-column give {self._indicators_flag(each)}"
            raise InputError("", f"has label columns that hold only 0 and 1; {advice}")

    def _find_texts(self, has_input: bool) -> None:
        find = self._usual if has_input else self._likely
        texts = (self._usual(["text"]) if self.is_json else []) or find(TEXTS)
        usual = self._options.remembered.get(USUAL_TEXT, ())
        lacks = tuple(name for name in usual if not self._header.find(name))
        lacks = self.lacking.pop("text_column", lacks)
        # A single text has no name, so `text` stands for any.
        if lacks and not ([one.key for one in texts] == ["text"] and len(usual or lacks) == 1):
            self.lacking = {"text_column": lacks} | self.lacking
        self.of["text_column"] = self.usual_texts = texts
        self.has_fields = len(texts) > 1

    def _holds_flags(self, column: Column) -> bool:
        try:
            return bool({*map(as_indicator, self._header.cells(column))} - {None})
        except InputError:
            return False

    def _holds_lists(self, column: Column) -> bool:
        words = (str(cell).lower() for cell in self._header.cells(column))
        return not any(re.sub(r"true|false|[01\W]", "", word) for word in words)

    def _indicators_flag(self, columns: list[Column]) -> str:
        names, places = [one.name for one in columns], [one.places[0] for one in columns]
        if len(names) > 3 and places == [*range(places[0], places[-1] + 1)]:
            names = [f"{names[0]}..{names[-1]}"]
        elif names and not any("," in name for name in names):
            names = [",".join(names)]
        return " ".join(flag("--indicators", name) for name in names)


def _one_by_one(indicators: Iterable[str]) -> list[str]:
    return [name.strip() for names in indicators for name in names.split(",") if name.strip()]
