"""BERT and its near kin in NumPy, for an encoder that has safetensors weights and no ONNX file."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from oplt.features.pretrained.modules import Floats, gelu, layer_norm

# By `model_type`, the position of the first token.
_FIRST_POSITION = {"bert": 0, "distilbert": 0, "roberta": 2, "xlm-roberta": 2, "mpnet": 2}
# BERT's names for what the others, and older files, call otherwise.
_NAMES = {
    r"^(distilbert|bert|roberta|mpnet)\.": "",
    r"^transformer\.": "encoder.",
    r"(attn\.q|q_lin)\.": "self.query.",
    r"(attn\.k|k_lin)\.": "self.key.",
    r"(attn\.v|v_lin)\.": "self.value.",
    r"(attn\.o|out_lin)\.": "output.dense.",
    r"attention\.LayerNorm|sa_layer_norm": "attention.output.LayerNorm",
    r"ffn\.lin1": "intermediate.dense",
    r"ffn\.lin2": "output.dense",
    r"output_layer_norm": "output.LayerNorm",
    r"gamma$": "weight",
    r"beta$": "bias",
}


class Bert:
    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        from safetensors.numpy import load_file

        kind = config.get("model_type")
        activation = config.get("hidden_act") or config.get("activation")
        is_plain = config.get("position_embedding_type", "absolute") == "absolute"
        is_plain &= activation == "gelu" and not (
            config.get("auto_map") or config.get("is_decoder")
        )
        if kind not in _FIRST_POSITION or not is_plain:
            advice = "name a copy that has one, or save one with sentence-transformers"
            raise ValueError(f"this model of type {kind} needs an ONNX file; {advice}")
        self.paths, self._first = [path], _FIRST_POSITION[kind]
        self._layers = config.get("num_hidden_layers") or config["n_layers"]
        self._heads = config.get("num_attention_heads") or config["n_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._tensors: dict[str, Floats] = {}
        for name, tensor in load_file(path).items():
            for theirs, berts in _NAMES.items():
                name = re.sub(theirs, berts, name)
            self._tensors[name] = tensor.astype(np.float32, copy=False)

    def run(self, ids: Any) -> Floats:
        tensors, (texts, length) = self._tensors, ids.shape
        x = tensors["embeddings.word_embeddings.weight"][ids]
        x += tensors["embeddings.position_embeddings.weight"][self._first : self._first + length]
        if (types := tensors.get("embeddings.token_type_embeddings.weight")) is not None:
            x += types[0]
        x, bias = self._norm("embeddings", x.reshape(texts * length, -1)), self._bias(length)
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            query, key, value = (
                self._linear(f"{layer}.attention.self.{part}", x)
                .reshape(texts, length, self._heads, -1)
                .swapaxes(1, 2)
                for part in ("query", "key", "value")
            )
            scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5 + bias
            shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
            attended = (shares @ value / shares.sum(axis=-1, keepdims=True)).swapaxes(1, 2)
            x = self._add(f"{layer}.attention.output", x, attended.reshape(x.shape))
            x = self._add(
                f"{layer}.output", x, gelu(self._linear(f"{layer}.intermediate.dense", x))
            )
        return x.reshape(texts, length, -1)

    def _linear(self, name: str, x: Floats) -> Floats:
        # For the few rows of a short text, this order is a quarter faster than `x @ weight.T`.
        return np.asarray((self._tensors[f"{name}.weight"] @ x.T).T + self._tensors[f"{name}.bias"])

    def _norm(self, name: str, x: Floats) -> Floats:
        weight, bias = (self._tensors[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return layer_norm(x, weight, bias, self._epsilon)

    def _add(self, name: str, residual: Floats, x: Floats) -> Floats:
        return self._norm(name, residual + self._linear(f"{name}.dense", x))

    def _bias(self, length: int) -> Floats | float:
        """MPNet's, by head, query and key. Each side has 8 exact buckets and 8 logarithmic ones."""
        if (table := self._tensors.get("encoder.relative_attention_bias.weight")) is None:
            return 0.0
        offset = np.arange(length) - np.arange(length)[:, None]
        far = np.minimum(15, 2 + 2 * np.log2(np.maximum(abs(offset), 1))).astype(int)
        buckets = np.where(abs(offset) < 8, abs(offset), far) + 16 * (offset > 0)
        return np.asarray(table[buckets].transpose(2, 0, 1))
