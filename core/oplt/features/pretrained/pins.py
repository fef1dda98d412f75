"""Which encoder a model's settings mean, and filling in those that a user left out."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from oplt.errors import ConflictError, InputError
from oplt.extras import install_advice
from oplt.features.pretrained.files import Files
from oplt.features.pretrained.modules import POOLINGS
from oplt.features.pretrained.sentences import IN_GRAPH, Encoder, Version2Encoder
from oplt.settings import Settings

Encode = Callable[[Sequence[str]], list[bytes | None]]
# These decide the vectors.
_DECIDING = ("encoder", "encoder_revision", "encoder_pooling", "encoder_prompt")
_loaded: dict[tuple[type[Encoder], str, str | None], Encoder] = {}
_loading = Lock()


def load(settings: Settings) -> Encode:
    """What gives a model's texts their embeddings. Its files must have the model's checksum."""
    name, revision = settings.encoder or "", settings.encoder_revision
    pooling, prompt = settings.encoder_pooling, settings.encoder_prompt or ""
    kind = Encoder if pooling else Version2Encoder
    encoder = _open(kind, name, revision)
    for one in [pooling] if pooling else ["mean", "cls"]:
        if encoder.checksum(one, prompt) == settings.encoder_checksum:
            return partial(encoder.encode, pooling=one, prompt=prompt)
    _loaded.pop((kind, name, revision), None)  # Once the files are put right, they are found.
    rule = f"{name!r} has other files than the model was made with"
    advice = "put those back, or set encoder or encoder_revision to where they are"
    raise ConflictError("encoder", f"{rule}; {advice}", code="encoder_differs")


def pinned(settings: Mapping[str, Any], present: Settings | None = None) -> dict[str, Any]:
    """Settings as a user gave them, with all that pins the encoder that they name.

    If that is the encoder of the `present` settings, or a copy of it, their pins are kept.
    """
    given = {key: value for key, value in settings.items() if key.startswith(("encoder", "embed"))}
    given = {key: value for key, value in given.items() if value is not None}
    name = settings.get("encoder", present and present.encoder)
    if given.keys().isdisjoint(_DECIDING) or not isinstance(name, str):
        return dict(settings)
    given["encoder"] = name = os.path.abspath(name) if name and os.path.exists(name) else name
    asked = Settings.from_dict(given)
    if os.path.isabs(name) and not asked.encoder_checksum:
        for kind in (Encoder, Version2Encoder):
            _loaded.pop((kind, name, None), None)  # The folder's files may have changed since.
    if present and present.encoder_checksum:
        kept = {k: v for k, v in present.to_dict().items() if k.startswith(("encoder", "embed"))}
        is_same = name == present.encoder
        kept |= given if is_same else {"encoder_revision": None} | given
        if _fits(both := Settings.from_dict(kept), present):
            return {**settings, **kept}
        if is_same:
            asked = both.changed({"encoder_checksum": asked.encoder_checksum})
            asked = asked.changed({"embedding_size": given.get("embedding_size")})
    elif asked.encoder_checksum and asked.embedding_size and _fits(asked, asked):
        return {**settings, **given}
    return {**settings, **_pins(asked)}


def _fits(settings: Settings, earlier: Settings) -> bool:
    """Whether these give the vectors that the earlier ones did."""
    with suppress(ConflictError):
        load(settings)
        return (settings.encoder_prompt, settings.embedding_size) == (
            earlier.encoder_prompt,
            earlier.embedding_size,
        )
    return False


def _pins(asked: Settings) -> dict[str, Any]:
    name = asked.encoder or ""
    encoder = _open(Encoder, name, asked.encoder_revision)
    with _explained(name):
        usage = encoder.usage()
    pooling = asked.encoder_pooling or usage.pooling
    prompt = usage.prompt if asked.encoder_prompt is None else asked.encoder_prompt
    if usage.lacks_layers:
        rule = f"{name!r} lacks the dense layers of its base_model; name that one instead"
        raise InputError("encoder", rule)
    if pooling is None:
        advice = f"look it up on its card, and give one of {', '.join(POOLINGS)}"
        rule = f"the files of {name!r} do not say how it pools its tokens; {advice}"
        raise InputError("encoder_pooling", f"{rule}. Give encoder_prompt too, if it needs one")
    if prompt is None:
        advice = "look it up on its card, and give it, or '' for none"
        raise InputError("encoder_prompt", f"it is unclear which one {name!r} needs; {advice}")
    if encoder.pools and pooling != IN_GRAPH:
        raise InputError("encoder_pooling", f"is part of the graph of {name!r}; leave it out")
    if not (encoder.pools or set(pooling.split("+")) <= POOLINGS.keys()):
        raise InputError("encoder_pooling", f"must be one of {', '.join(POOLINGS)}")
    with _explained(name):
        size = encoder.run(np.zeros((1, 2), np.int64), pooling, "").shape[1]
    if asked.embedding_size not in (None, size):
        raise InputError("embedding_size", f"is {size} for this encoder; leave it out")
    pins = {
        "encoder": name,
        "encoder_revision": encoder.files.revision,
        "encoder_pooling": pooling,
        "encoder_prompt": prompt,
        "encoder_languages": asked.encoder_languages or usage.languages or "any",
        "encoder_checksum": asked.encoder_checksum or encoder.checksum(pooling, prompt),
        "embedding_size": size,
    }
    load(Settings.from_dict(pins))
    return pins


def _open(kind: type[Encoder], name: str, revision: str | None) -> Encoder:
    if (encoder := _loaded.get(key := (kind, name, revision))) is None:
        with _loading, _explained(name):
            files = Files(name, revision)
            encoder = _loaded.get((kind, name, files.revision)) or kind(files)
            _loaded[key] = _loaded[kind, name, encoder.files.revision] = encoder
    return encoder


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        rule = install_advice("embeddings")
        raise ConflictError("encoder", rule, code="encoder_missing") from None
    except Exception as error:  # The libraries' errors have no other base in common.
        cause = str(error).strip().partition("\n")[0][:300]
        rule = f"{name!r} cannot be loaded: {cause}"
        raise ConflictError("encoder", rule, code="encoder_missing") from error
