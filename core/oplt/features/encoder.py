"""The sentence encoder, and giving texts their embeddings.

A model never runs the encoder. Whoever takes input from outside calls `embed` first, and a log
holds the vectors, so that every replica learns the same bits and a replay needs no encoder.

The setting `encoder` is a Hugging Face name or a folder, with `tokenizer.json` and either
`onnx/model.onnx` or `model.onnx`. It may name another file, as in `NAME/onnx/model_quantized.onnx`.
The encoder runs in ONNX Runtime on the first 128 tokens of a text. A stream entry without an
`embedding` is learned by its words alone.

The settings keep a checksum of the encoder's files. If they are missing or different, a request
that needs them fails and changes nothing; `encoder` may then be pointed at a copy. A rebuild can
add an encoder to a model, but cannot change it. To use an encoder of your own, set `embedding_size`
instead, and give an `embedding` with each example, input and concept.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import orjson

from oplt.data.concept import Concept
from oplt.data.edits import Vocabulary
from oplt.data.example import Example, check_embedding, entry_field
from oplt.errors import ConflictError, InputError
from oplt.extras import install_advice
from oplt.settings import Settings
from oplt.threads import cores

_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
# Sentence encoders are trained on about this many tokens, and their time grows with the number.
_TOKENS, _CHARACTERS = 128, 2000
_BATCH_TOKENS = 1024
_Input = TypeVar("_Input", bound=str | Example)
_loaded: dict[str, "Encoder"] = {}
_loading = Lock()


class Encoder:
    """A transformer in ONNX form. Any thread may use it."""

    def __init__(self, name: str) -> None:
        # ONNX Runtime reports its use to its makers, unless this is set before it starts.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
            import tokenizers

            folder, weights = _find(name)
            parts = [weights, *sorted(weights.parent.glob(f"{weights.name}?data"))]
            self._is_mean = True
            if (folder / _POOLING).is_file():
                pooling = orjson.loads((folder / _POOLING).read_bytes())
                self._is_mean = not pooling.get("pooling_mode_cls_token")
            self.checksum = _checksum([*parts, folder / _TOKENIZER], self._is_mean)
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_TOKENS)
            self._tokenizer = tokenizer.compile()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = cores(), 4
            # Idle threads would spin on the cores that learning and other requests need.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._inputs = [one.name for one in self._session.get_inputs()]
            outputs = [one.name for one in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self.size = self._run([self._tokenizer.encode("a text").ids]).shape[1]
        except ImportError:
            rule = install_advice("embeddings")
            raise ConflictError("encoder", rule, code="encoder_missing") from None
        except Exception as error:  # The three libraries' errors have no other base in common.
            cause = str(error).strip().partition("\n")[0][:300]
            rule = f"{name!r} cannot be loaded: {cause}"
            raise ConflictError("encoder", rule, code="encoder_missing") from error

    def encode(self, texts: Sequence[str]) -> list[bytes | None]:
        """Only texts with equal numbers of tokens share a batch, so none is padded."""
        places = defaultdict(list)
        ids = [self._tokenizer.encode(text[:_CHARACTERS]).ids for text in texts]
        for place, text in enumerate(texts):
            if text.strip() and ids[place]:
                places[len(ids[place])].append(place)
        embeddings: list[bytes | None] = [None] * len(texts)
        for length, group in places.items():
            for start in range(0, len(group), size := _BATCH_TOKENS // length):
                vectors = self._run([ids[place] for place in group[start : start + size]])
                for place, vector in zip(group[start : start + size], vectors, strict=True):
                    embeddings[place] = check_embedding("encoder", vector) if vector.any() else None
        return embeddings

    def _run(self, ids: list[list[int]]) -> Any:
        import numpy as np

        tokens = np.array(ids, np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
        feed = {name: given.get(name, np.zeros_like(tokens)) for name in self._inputs}
        (vectors,) = self._session.run([self._output], feed)
        if vectors.ndim == 2:
            return vectors
        return vectors.mean(axis=1) if self._is_mean else vectors[:, 0]


def load(name: str, checksum: str | None) -> Encoder:
    """The encoder of this name, which must have the checksum if one is given."""
    if (encoder := _loaded.get(name)) is None:
        with _loading:
            encoder = _loaded[name] = _loaded.get(name) or Encoder(name)
    if checksum not in (None, encoder.checksum):
        _loaded.pop(name, None)  # Once the files are put right, the next call finds them.
        rule = f"{name!r} has other files than the model was made with"
        advice = "put those back, or set encoder to a folder that has them"
        raise ConflictError("encoder", f"{rule}; {advice}", code="encoder_differs")
    return encoder


def pinned(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as a user gave them, with the checksum and the size of the encoder they name."""
    name = settings.get("encoder")
    if not isinstance(name, str):
        return dict(settings)
    name = os.path.abspath(name) if name and os.path.exists(name) else name
    if settings.get("encoder_checksum") is None and os.path.isabs(name):
        _loaded.pop(name, None)  # The folder's files may have changed since.
    encoder = load(name, settings.get("encoder_checksum"))
    if settings.get("embedding_size") not in (None, encoder.size):
        raise InputError("embedding_size", f"is {encoder.size} for this encoder; leave it out")
    pins = {"encoder": name, "encoder_checksum": encoder.checksum, "embedding_size": encoder.size}
    return {**settings, **pins}


def embed(settings: Settings, inputs: Sequence[_Input], field: str = "") -> list[_Input | Example]:
    """The inputs, each text with an embedding. One that has its own keeps it, if that fits.

    An error names the input as `field[index]`, unless it is the only one.
    """
    done: list[_Input | Example] = list(inputs)
    lacking = []
    for index, x in enumerate(inputs):
        if isinstance(x, Example) and x.embedding is not None:
            try:
                check_size(settings, x.embedding)
            except InputError as error:
                raise error.within(f"{field}[{index}]") if len(inputs) > 1 else error from None
        elif settings.encoder:
            lacking.append(index)
    if lacking and settings.encoder:
        encoder = load(settings.encoder, settings.encoder_checksum)
        embeddings = encoder.encode([_text_of(inputs[index]) for index in lacking])
        for index, embedding in zip(lacking, embeddings, strict=True):
            x = inputs[index]
            done[index] = replace(Example(x) if isinstance(x, str) else x, embedding=embedding)
    return done


def embed_concepts(settings: Settings, concepts: Mapping[str, Concept]) -> dict[str, Concept]:
    """The concepts, each that is in use with an embedding of its names and its description."""
    done, lacking = dict(concepts), {}
    for label, concept in concepts.items():
        if concept.embedding is not None:
            try:
                check_size(settings, concept.embedding)
            except InputError as error:
                raise error.within(entry_field("labels", label)) from None
        elif settings.encoder and not concept.deprecated:
            names = ", ".join(concept.all_names())
            lacking[label] = ". ".join(filter(None, [names, concept.description]))
    for label, x in zip(lacking, embed(settings, list(lacking.values())), strict=True):
        done[label] = replace(concepts[label], embedding=getattr(x, "embedding", None))
    return done


def embed_logged(settings: Settings, examples: Sequence[Example]) -> list[Example]:
    """For a rebuild: give an embedding to those that were logged without one."""
    lacks = [one.embedding is None and not one.is_by_id for one in examples]
    lacking = iter(embed(settings, list(compress(examples, lacks))))
    return [next(lacking) if lack else one for one, lack in zip(examples, lacks, strict=True)]


def embed_logged_names(settings: Settings, edit: Vocabulary) -> Vocabulary:
    """As `embed_logged`, for a vocabulary's concepts."""
    named = {label: name for label, name in edit.names.items() if name and settings.encoder}
    concepts = {label: edit.concepts.get(label) or Concept(name) for label, name in named.items()}
    lacking = {label: one for label, one in concepts.items() if one.embedding is None}
    return replace(edit, concepts={**edit.concepts, **embed_concepts(settings, lacking)})


def wrong_sizes(settings: Settings, inputs: Sequence[_Input]) -> dict[int, InputError]:
    """For each input whose embedding has another length than the model's, the error."""
    errors = {}
    for index, x in enumerate(inputs):
        try:
            if isinstance(x, Example) and x.embedding:
                check_size(settings, x.embedding)
        except InputError as error:
            errors[index] = error
    return errors


def check_size(settings: Settings, embedding: bytes) -> None:
    if (size := settings.embedding_size) != len(embedding):
        rule = f"takes {size} (embedding_size)" if size else "has no embedding_size; set that first"
        cause = f"has {len(embedding)} numbers, but the model {rule}"
        raise InputError("embedding", cause, code="wrong_embedding_size")


def _text_of(x: str | Example) -> str:
    """Short fields come first, so that a title is not cut off."""
    text = x if isinstance(x, str) else x.text or ""
    if isinstance(text, str):
        return text
    fields = sorted((len(value), value[:_CHARACTERS]) for value in text.values() if value)
    return ". ".join(value for _, value in fields)


def _find(name: str) -> tuple[Path, Path]:
    """The encoder's folder and its ONNX file. A name may go on to a file other than the usual."""
    path, wanted = Path(name), list(_WEIGHTS)
    if path.is_file():
        return path.parent if (path.parent / _TOKENIZER).exists() else path.parent.parent, path
    if not (path.is_absolute() or path.exists()):
        if name.endswith(".onnx") and len(path.parts) > 2:
            name, wanted = "/".join(path.parts[:2]), ["/".join(path.parts[2:])]
        path = _download(name, wanted)
    for weights in wanted:
        if (path / weights).is_file():
            return path, path / weights
    raise FileNotFoundError(f"there is no {' or '.join(wanted)} in it")


def _download(name: str, weights: list[str]) -> Path:
    """A cached copy is preferred, so a new revision does not change a model's encoder."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, _TOKENIZER)
    if isinstance(tokenizer, str) and any((Path(tokenizer).parent / w).exists() for w in weights):
        return Path(tokenizer).parent
    patterns = [_TOKENIZER, _POOLING, *weights, *(f"{one}?data" for one in weights)]
    return Path(snapshot_download(name, allow_patterns=patterns))


def _checksum(files: list[Path], is_mean: bool) -> str:
    digest = hashlib.sha256(b"mean" if is_mean else b"first")
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
