"""What a model file holds: the recipe, and then each stage's header and arrays in order."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from oplt.compiled.arrays import Array
from oplt.errors import ModelFileError, check_version
from oplt.modelfile import frames
from oplt.modelfile.checks import count
from oplt.recipe import Recipe


class Stage(Protocol):
    """A part of a model that has learned something."""

    def header(self) -> Any:
        """All but its arrays, as JSON."""

    def restore(self, header: Any) -> None:
        """Take over a header, and give the arrays their sizes. The stage was empty."""

    def arrays(self) -> Iterable[Array]:
        """Views, which are written out or filled."""

    def check(self) -> None:
        """Raise `ModelFileError` unless the filled arrays are safe to use."""


class Stored(Protocol):
    recipe: Recipe
    n_examples: int

    def stages(self) -> Mapping[str, Stage]: ...


M = TypeVar("M", bound=Stored)


def write(model: Stored, file: IO[bytes]) -> None:
    stages = model.stages()
    header = {"recipe": model.recipe.to_dict(), "examples": model.n_examples}
    header |= {name: stage.header() for name, stage in stages.items()}
    arrays = (array for stage in stages.values() for array in stage.arrays())
    for piece in frames.pieces(header, arrays):
        file.write(piece)


def read(
    file: IO[bytes], create: Callable[[Recipe], M], mmap: bool = False, check: bool = True
) -> M:
    reader = frames.Reader(file, mmap, check)
    try:
        version, header = reader.header()
        if version == 1:
            header = _from_version_1(header)
        model = create(Recipe.from_dict(header["recipe"]))
        model.n_examples, stages = count(header["examples"]), model.stages()
        for name, stage in stages.items():
            stage.restore(header[name])
            for array in stage.arrays():
                reader.fill(array)
        reader.verify()
        for stage in stages.values() if check else ():
            stage.check()
    except ModelFileError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, AttributeError) as error:
        raise ModelFileError(f"the model file is not valid: {error}") from error
    except MemoryError as error:
        raise ModelFileError("the model in this file does not fit in memory") from error
    return model


def _from_version_1(header: Any) -> Any:
    """Version 1 has the same arrays, under a flat header. All its models have recipe 1."""
    check_version("the model's tokeniser", count(header["recipe"]["tokeniser"]), 1)
    return {
        "recipe": {"version": 1, "settings": header["settings"]},
        "examples": header["examples"],
        "labels": header | {"names": header["labels"], "bytes": header["label_bytes"]},
        "calibration": header["samples"],
        "sets": None,
        "features": header["recipe"] | {"buckets": header["count_buckets"]},
        "trees": header["trees"],
    }


def replace_file(path: Path, write: Callable[[IO[bytes]], None]) -> None:
    """Whatever crashes, the path holds the old file or the new one."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return write(device)
    target = path.resolve()
    partial = target.with_name(f".{target.name[:200]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        if os.path.exists(partial):
            partial.unlink()
    return None
