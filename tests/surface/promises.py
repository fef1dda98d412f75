"""What a release promises, kept as lines of text so that a break has a name.

A surface is a module `NAME_surface.py` in this folder whose `promises()` yields lines. Its record
is `NAME.txt`. There are two kinds of line:

    POST /predict takes k                       an offer: it breaks if it goes
    POST /predict takes k, but at least 1       a caveat: it breaks if it comes to a recorded offer

So a caveat is whatever a caller must put up with, such as a required argument. One that reads
"at least N" or "at most N" may be loosened.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent
BUT = ", but "
_BOUND = re.compile(r"(.*, but at (least|most)) (-?[0-9][0-9.e+-]*)(.*)")


class Difference(NamedTuple):
    broken: list[str]
    unrecorded: list[str]
    """Changes that harm no caller."""


def surfaces():
    """Those with a record too, so that none is dropped by deleting its module."""
    modules = {path.stem.removesuffix("_surface") for path in FOLDER.glob("*_surface.py")}
    return sorted(modules | {path.stem for path in FOLDER.glob("*.txt")})


def current(name):
    return set(import_module(f"tests.surface.{name}_surface").promises())


def recorded(name, folder=FOLDER):
    path = folder / f"{name}.txt"
    return set(path.read_text("utf-8").splitlines()) if path.exists() else set()


def compare(old, new):
    gone, come = old - new, new - old
    lost = {line for line in gone if BUT not in line}
    imposed = {
        line
        for line in come
        if BUT in line
        and line.partition(BUT)[0] in old
        and not any(_is_looser(line, earlier) for earlier in gone)
    }
    return Difference(
        [f"gone: {line}" for line in sorted(lost)] + [f"new: {line}" for line in sorted(imposed)],
        [f"+ {line}" for line in sorted(come - imposed)]
        + [f"- {line}" for line in sorted(gone - lost)],
    )


def check(name, new, folder=FOLDER):
    broken, unrecorded = compare(recorded(name, folder), new)
    assert not broken, _listed(f"This breaks what {name}.txt promises", broken)
    assert not unrecorded, _listed("Run `python -m tests.surface` to record", unrecorded)


def record(name, new, folder=FOLDER):
    """Write the record, unless that would break a promise. Returns what changed."""
    broken, unrecorded = compare(recorded(name, folder), new)
    if broken:
        raise ValueError(_listed(f"Not recorded, as it breaks what {name}.txt promises", broken))
    (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(new)), "utf-8")
    return unrecorded


def _is_looser(line, earlier):
    new, old = _BOUND.fullmatch(line), _BOUND.fullmatch(earlier)
    if not (new and old and new.group(1, 4) == old.group(1, 4)):
        return False
    return float(new[3]) <= float(old[3]) if new[2] == "least" else float(new[3]) >= float(old[3])


def _listed(heading, lines):
    return "\n  ".join([f"{heading}:", *lines])
