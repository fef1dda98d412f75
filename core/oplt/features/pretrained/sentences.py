"""`Encoder`, which joins a tokenizer, a network, a pooling and layers."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from oplt.data.example import check_embedding
from oplt.features.pretrained.card import CONFIG, DESCRIPTIONS, Usage, language_of, read_usage
from oplt.features.pretrained.files import TOKENIZER, Files
from oplt.features.pretrained.modules import (
    POOLINGS,
    Floats,
    later_modules,
    list_modules,
    open_layer,
)
from oplt.features.pretrained.networks import Onnx, Static, fetch_graph, open_network

IN_GRAPH = "onnx"
"""The pooling of a graph that gives a text's vector itself, layers included."""
# Sentence encoders are trained on about `_TOKENS`, and their time grows with the number.
_TOKENS, _STATIC_TOKENS, CHARACTERS = 128, 512, 2000
_BATCH_TOKENS = 1024


class Encoder:
    """Any thread may use it. Models with other poolings and prompts share one."""

    def __init__(self, files: Files) -> None:
        files.fetch(*DESCRIPTIONS)
        self.files, modules = files, list_modules(files)
        self._network = network = open_network(files, modules[0])
        self.pools = isinstance(network, Onnx) and network.run_whole(np.zeros((1, 2))).ndim == 2
        opened = [open_layer(files, one) for one in later_modules(modules) if not self.pools]
        self._layers = [layer for layer, _ in opened]
        self._is_static = isinstance(network, Static)

        config = files.read(f"{modules[0].folder / 'sentence_bert_config.json'}")
        most = _STATIC_TOKENS if self._is_static else _TOKENS
        self._options = {
            "tokens": min(most, config.get("max_seq_length") or most),
            "lowers": bool(config.get("do_lower_case")),
            "pools_prompt": all(one.config.get("include_prompt", True) for one in modules),
            "size": files.read(CONFIG).get("truncate_dim"),
        }
        files.fetch(TOKENIZER, tokenizer := f"{modules[0].folder / TOKENIZER}")
        self._tokenizer = _open_tokenizer(path := files.require(tokenizer), self._options["tokens"])
        self._unknown = None
        if isinstance(network, Static) and network.skips_unknown:
            model = files.read(tokenizer)["model"]
            unknown = self._tokenizer.token_to_id(model.get("unk_token") or "")
            self._unknown = model.get("unk_id", unknown)
        self._digests = _digests([*network.paths, path, *(p for _, paths in opened for p in paths)])

    def usage(self) -> Usage:
        usage = read_usage(self.files)
        usage = usage._replace(languages=usage.languages or language_of(self._tokenizer))
        return usage._replace(pooling=IN_GRAPH, lacks_layers=False) if self.pools else usage

    def checksum(self, pooling: str, prompt: str) -> str:
        """Of all that decides the vectors."""
        described = orjson.dumps([pooling, prompt, self._options])
        return hashlib.sha256(described + self._digests).hexdigest()[:32]

    def encode(self, texts: Sequence[str], pooling: str, prompt: str) -> list[bytes | None]:
        """Only texts with equal numbers of tokens share a batch, so none is padded."""
        ids = [self._ids(prompt + text[:CHARACTERS]) if text.strip() else [] for text in texts]
        places = defaultdict(list)
        for place, tokens in enumerate(ids):
            if tokens:
                places[len(tokens)].append(place)
        embeddings: list[bytes | None] = [None] * len(texts)
        for length, group in places.items():
            for start in range(0, len(group), size := _BATCH_TOKENS // length):
                batch = group[start : start + size]
                vectors = self.run(np.array([ids[place] for place in batch]), pooling, prompt)
                for place, vector in zip(batch, vectors, strict=True):
                    embeddings[place] = check_embedding("encoder", vector) if vector.any() else None
        return embeddings

    def run(self, ids: Any, pooling: str, prompt: str) -> Floats:
        if isinstance(self._network, Onnx) and self.pools:
            return self._network.run_whole(ids)[:, : self._options["size"]]
        tokens, first = self._network.run(ids).astype(np.float32, copy=False), 0
        if prompt and not self._options["pools_prompt"]:
            # The prompt alone ends in a special token, which the whole text does not have there.
            first = min(len(self._ids(prompt)), ids.shape[1]) - 1
        x = np.hstack([POOLINGS[mode](tokens[:, first:], first) for mode in pooling.split("+")])
        for layer in self._layers:
            x = layer(x)
        return x[:, : self._options["size"]]

    def _ids(self, text: str) -> list[int]:
        text = text.lower() if self._options["lowers"] else text
        ids = self._tokenizer.encode(text, add_special_tokens=not self._is_static).ids
        return [one for one in ids if one != self._unknown]


class Version2Encoder(Encoder):
    """For a model of release 0.2.0, which goes on getting the vectors that it has learned.

    That release ran the graph alone, with every position at 0, and pooled by the mean or `cls`.
    """

    def __init__(self, files: Files) -> None:
        fetch_graph(files)
        self.files, self._graph = files, Onnx(files.require(*files.graphs))
        self._tokenizer = _open_tokenizer(path := files.require(TOKENIZER), _TOKENS)
        weights, *data = self._graph.paths
        self._digests = _digests([weights, *(p for p in data if p.name.endswith("data")), path])

    def checksum(self, pooling: str, prompt: str) -> str:
        described = b"mean" if pooling == "mean" else b"first"
        return hashlib.sha256(described + self._digests).hexdigest()[:32]

    def run(self, ids: Any, pooling: str, prompt: str) -> Floats:
        vectors = self._graph.run_whole(ids, positions=False)
        return vectors if vectors.ndim == 2 else POOLINGS[pooling](vectors, 0)

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)


def _open_tokenizer(path: Path, most_tokens: Any) -> Any:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(most_tokens)
    return tokenizer.compile()


def _digests(paths: list[Path]) -> bytes:
    digests = b""
    for path in paths:
        with path.open("rb") as file:
            digests += hashlib.file_digest(file, "sha256").digest()
    return digests
