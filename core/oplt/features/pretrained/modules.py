"""What follows the network in sentence-transformers' `modules.json`: pooling and layers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oplt.features.pretrained.files import MODULES, POOLING, TENSORS, Files

Floats = NDArray[Any]
Layer = Callable[[Floats], Floats]


def _weighted_mean(tokens: Floats, first: int) -> Floats:
    weights = first + np.arange(1, tokens.shape[1] + 1)
    return np.asarray(np.average(tokens, axis=1, weights=weights))


# Each takes vectors by text and token, and the position of the first of those tokens.
POOLINGS: dict[str, Callable[[Floats, int], Floats]] = {
    "cls": lambda tokens, first: tokens[:, 0],
    "max": lambda tokens, first: tokens.max(axis=1),
    "mean": lambda tokens, first: tokens.mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens, first: tokens.sum(axis=1) / tokens.shape[1] ** 0.5,
    "weightedmean": _weighted_mean,
    "lasttoken": lambda tokens, first: tokens[:, -1],
}
# Before sentence-transformers 5.4 each had a flag, `pooling_mode_` and this.
_FLAGS = (
    *("cls_token", "max_tokens", "mean_tokens"),
    *("mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"),
)


def gelu(x: Floats) -> Floats:
    from scipy.special import erf

    return np.asarray(0.5 * x * (1 + erf(x * 0.5**0.5)))


def layer_norm(x: Floats, weight: Floats, bias: Floats, epsilon: float = 1e-5) -> Floats:
    centred = x - x.mean(axis=-1, keepdims=True)
    deviation = np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + epsilon)
    return np.asarray(centred / deviation * weight + bias)


_ACTIVATIONS: dict[str, Layer] = {
    "Identity": np.asarray,
    "Tanh": np.tanh,
    "ReLU": partial(np.maximum, 0),
    "GELU": gelu,
    "Sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
}


class Module(NamedTuple):
    kind: str
    config: dict[str, Any]
    folder: Path


def list_modules(files: Files) -> list[Module]:
    """The network's comes first. A folder may have the pooling's file alone."""
    listed = [(one["type"].rpartition(".")[2], Path(one["path"])) for one in files.read(MODULES)]
    if not listed:
        is_static = files.read("config.json").get("model_type") == "model2vec"
        listed = [("StaticEmbedding" if is_static else "Transformer", Path())]
        listed += [("Pooling", Path(POOLING).parent)] if files.find(POOLING) else []
    return [Module(kind, files.read(f"{path / 'config.json'}"), path) for kind, path in listed]


def pooling_of(modules: list[Module]) -> str | None:
    """Names from `POOLINGS`, with a plus between those whose vectors are concatenated."""
    if modules[0].kind == "StaticEmbedding":
        return "mean"
    config = next((one.config for one in modules if one.kind == "Pooling"), {})
    flags = zip(POOLINGS, _FLAGS, strict=True)
    modes = config.get("pooling_mode") or [m for m, f in flags if config.get(f"pooling_mode_{f}")]
    return (modes if isinstance(modes, str) else "+".join(modes)) or None


def later_modules(modules: list[Module]) -> list[Module]:
    """Those that change the pooled vector's direction."""
    later = [one for one in modules[1:] if one.kind not in ("Pooling", "Dropout")]
    while later and later[-1].kind == "Normalize":
        later.pop()
    return later


def open_layer(files: Files, module: Module) -> tuple[Layer, list[Path]]:
    """Also returns the files that it has read."""
    from safetensors.numpy import load_file

    if module.kind == "Normalize":
        return lambda x: x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12), []
    is_pooled = module.config.get("module_input_name", "sentence_embedding") == "sentence_embedding"
    if module.kind not in ("Dense", "LayerNorm") or not is_pooled:
        raise ValueError(f"its module {module.kind} is not supported")
    files.fetch(f"{module.folder / TENSORS}")
    paths = [files.require(f"{module.folder / name}") for name in ("config.json", TENSORS)]
    tensors = load_file(paths[1])
    if module.kind == "LayerNorm":
        return partial(layer_norm, weight=tensors["norm.weight"], bias=tensors["norm.bias"]), paths
    activation = module.config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise ValueError(f"its activation {activation} is not supported")

    def dense(x: Floats) -> Floats:
        y = _ACTIVATIONS[activation](x @ tensors["linear.weight"].T + tensors.get("linear.bias", 0))
        if not module.config.get("use_residual"):
            return y
        return y + (x @ tensors["residual.weight"].T if "residual.weight" in tensors else x)

    return dense, paths
