"""An encoder's files: a folder, or one revision of a Hugging Face repository."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

TOKENIZER, POOLING, MODULES = "tokenizer.json", "1_Pooling/config.json", "modules.json"
TENSORS = "model.safetensors"


class Files:
    """A name may go on to an ONNX file other than the usual ones."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        path = Path(name)
        self.graphs = ["onnx/model.onnx", "model.onnx"]
        """Where its ONNX file may be."""
        self.names_graph = path.is_file() or (name.endswith(".onnx") and not path.exists())
        self.revision: str | None = None
        self._repository, self._folders = "", list[Path]()
        if path.is_absolute() or path.exists():
            if self.names_graph:
                path, self.graphs = path.parent, [path.name]
            self._folders = [path]
            # An export often lies in a folder of its own, below the files that describe it.
            is_below = any((path.parent / one).is_file() for one in (TOKENIZER, POOLING, MODULES))
            if is_below and not (path / MODULES).is_file():
                self._folders.append(path.parent)
        else:
            self._repository = "/".join(path.parts[:2]) if self.names_graph else name
            if self.names_graph:
                self.graphs = ["/".join(path.parts[2:])]
            # What is cached is preferred, since a model from before revisions were stored needs it.
            self.revision = revision or cached_revision(self._repository)

    def fetch(self, *patterns: str) -> None:
        """Download those of these files that the repository has, and the cache lacks."""
        if self._repository:
            from huggingface_hub import snapshot_download
            from huggingface_hub.utils.tqdm import tqdm

            class Progress(tqdm):
                def __init__(self, *arguments: Any, **options: Any) -> None:
                    # Files that are cached already take no time, and need no bar.
                    super().__init__(*arguments, **options | {"delay": 2})  # type: ignore[no-untyped-call]

            folder = snapshot_download(
                self._repository,
                revision=self.revision,
                allow_patterns=[*patterns],
                tqdm_class=Progress,
            )
            self._folders, self.revision = [Path(folder)], Path(folder).name

    def find(self, *names: str) -> Path | None:
        paths = (folder / name for folder in self._folders for name in names)
        return next(filter(Path.is_file, paths), None)

    def require(self, *names: str) -> Path:
        if (path := self.find(*names)) is None:
            raise FileNotFoundError(f"there is no {' or '.join(names)} in it")
        return path

    def read(self, name: str) -> Any:
        """A JSON file's content, which is empty if there is no such file."""
        path = self.find(name)
        return orjson.loads(path.read_bytes()) if path else {}


def cached_revision(name: str, revision: str | None = None) -> str | None:
    """The commit of a revision, by default the main one, if it was downloaded before."""
    path = None
    with suppress(ImportError, ValueError, OSError):  # No cache, or no repository's name.
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache("/".join(name.split("/")[:2]), TOKENIZER, revision=revision)
    return Path(path).parent.name if isinstance(path, str) else None
