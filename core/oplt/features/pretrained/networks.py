"""What turns a text's tokens into vectors: an ONNX graph, a BERT's weights, or a static table."""

import os
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from oplt.features.pretrained.bert import Bert
from oplt.features.pretrained.files import TENSORS, TOKENIZER, Files
from oplt.features.pretrained.modules import Floats, Module
from oplt.threads import cores


class Network(Protocol):
    paths: list[Path]
    """The files of its weights."""

    def run(self, ids: Any) -> Floats:
        """Vectors by text and token. The texts have equally many tokens."""


def open_network(files: Files, module: Module) -> Network:
    tensors = f"{module.folder / TENSORS}"
    if module.kind == "StaticEmbedding":
        files.fetch(tensors)
        return Static(files.require(tensors))
    if module.kind != "Transformer":
        raise ValueError(f"its module {module.kind} is not supported")
    fetch_graph(files)
    if files.names_graph or files.find(*files.graphs):
        return Onnx(files.require(*files.graphs))
    files.fetch(tensors)
    return Bert(files.require(*files.graphs, tensors), module.config)


def fetch_graph(files: Files) -> None:
    """A large graph keeps its weights in files beside it."""
    files.fetch(TOKENIZER, *files.graphs, *(f"{graph}?data*" for graph in files.graphs))


class Onnx:
    def __init__(self, path: Path) -> None:
        # ONNX Runtime reports its use to its makers, unless this is set before it starts.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        self.paths = [path, *sorted(path.parent.glob(f"{path.name}?data*"))]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores(), 4
        # Idle threads would spin on the cores that learning and other requests need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs = self._session.get_inputs()
        self.outputs: list[str] = [one.name for one in self._session.get_outputs()]

    def run(self, ids: Any) -> Floats:
        usual = (name for name in self.outputs if name in ("last_hidden_state", "token_embeddings"))
        return self.compute(next(usual, self.outputs[0]), ids)

    def run_whole(self, ids: Any, *, positions: bool = True) -> Floats:
        """Vectors by text if the graph pools them itself, and else by text and token."""
        pools = "sentence_embedding" in self.outputs
        return self.compute("sentence_embedding" if pools else self.outputs[0], ids, positions)

    def compute(self, output: str, ids: Any, positions: bool = True) -> Floats:
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        if positions:
            given["position_ids"] = np.indices(ids.shape)[1]
        feed = {}
        for one in self._inputs:
            shape = ids.shape
            if one.name.startswith("past_key_values"):  # A decoder's cache, which starts empty.
                shape = len(ids), one.shape[1], 0, one.shape[3]
            kind = one.type.removeprefix("tensor(")[:-1]
            value = given.get(one.name, np.zeros(shape))
            feed[one.name] = value.astype("float32" if kind == "float" else kind)
        return np.asarray(self._session.run([output], feed)[0])


class Static:
    """A vector for each token, whatever its context, as model2vec makes them."""

    def __init__(self, path: Path) -> None:
        from safetensors.numpy import load_file

        self.paths, tensors = [path], load_file(path)
        self.skips_unknown = "embeddings" in tensors
        """model2vec's tables do, and sentence-transformers' do not."""
        self._table = tensors["embeddings" if self.skips_unknown else "embedding.weight"]
        self._rows, self._weights = tensors.get("mapping"), tensors.get("weights")

    def run(self, ids: Any) -> Floats:
        vectors = self._table[ids if self._rows is None else self._rows[ids]].astype(np.float32)
        return np.asarray(vectors if self._weights is None else vectors * self._weights[ids, None])
