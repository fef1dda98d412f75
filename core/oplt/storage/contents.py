"""What a model file holds.

Its header has the recipe, the model's age, and for each stage its version, its own header,
and the name, type and shape of each of its arrays. The arrays follow in that order. A stage
that has neither is left out.
"""

from collections.abc import Callable, Mapping
from typing import IO, Any, Protocol, TypeVar

import orjson
from numpy.lib.format import dtype_to_descr

from oplt.compiled.arrays import Array
from oplt.errors import ModelFileError, check_version
from oplt.recipe import VERSION, Recipe
from oplt.stage import Stage
from oplt.storage import frames, upgrade
from oplt.storage.checks import count, require


class Stored(Protocol):
    recipe: Recipe
    age: int
    is_converted: bool

    @property
    def stages(self) -> Mapping[str, Stage]: ...


M = TypeVar("M", bound=Stored)


def write(model: Stored, file: IO[bytes]) -> None:
    described, arrays = {}, list[Array]()
    for name, stage in model.stages.items():
        header, own = stage.header(), stage.arrays()
        if header is not None or own:
            described[name] = {"version": stage.version, "header": header, "arrays": _describe(own)}
        arrays += own.values()
    header = {"recipe": model.recipe.to_dict(), "examples": model.age, "stages": described}
    for piece in frames.pieces(header, arrays):
        file.write(piece)


def read(
    file: IO[bytes], create: Callable[[Recipe], M], mmap: bool = False, check: bool = True
) -> M:
    reader = frames.Reader(file, mmap, check)
    try:
        version, header = reader.header()
        header = upgrade.from_version_1(header) if version == 1 else header
        model = create(Recipe.from_dict(header["recipe"]))
        settings = model.recipe.settings
        require(not settings.encoder or bool(settings.embedding_size), "its encoder is not pinned")
        model.age = count(header["examples"])
        model.is_converted = header["recipe"]["version"] < VERSION
        if version < 3:
            upgrade.read_version_2(reader.fill, header, model.stages)
        else:
            _read_stages(reader, header["stages"], model.stages)
        reader.verify()
        for stage in model.stages.values() if check else ():
            stage.check()
        for stage in model.stages.values():
            stage.finish_loading()
    except ModelFileError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, AttributeError) as error:
        raise ModelFileError(f"the model file is not valid: {error}") from error
    except MemoryError as error:
        raise ModelFileError("the model in this file does not fit in memory") from error
    return model


def _read_stages(reader: frames.Reader, stored: Any, stages: Mapping[str, Stage]) -> None:
    for name in stored.keys() & stages.keys():
        check_version(f"the stage {name}", count(stored[name]["version"]), stages[name].version)
    stages = {
        name: stage
        for name, stage in stages.items()
        if name in stored or stage.header() is not None or stage.arrays()
    }
    require(list(stored) == list(stages), "its stages are not those of its recipe")
    for name, stage in stages.items():
        stage.restore(stored[name]["header"])
        arrays = stage.arrays()
        expected = orjson.loads(orjson.dumps(_describe(arrays)))
        require(stored[name]["arrays"] == expected, f"the stage {name} has other arrays")
        for array in arrays.values():
            reader.fill(array)


def _describe(arrays: Mapping[str, Array]) -> list[dict[str, Any]]:
    """Types are written as in NumPy's own files."""
    return [
        {"name": name, "dtype": dtype_to_descr(array.dtype), "shape": array.shape}
        for name, array in arrays.items()
    ]
