"""How an encoder's makers say that it is used: its pooling, its prompt and its languages."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from oplt.data.concept import is_language, language_code
from oplt.data.languages import probabilities
from oplt.features.pretrained.files import MODULES, TOKENIZER, Files
from oplt.features.pretrained.modules import later_modules, list_modules, pooling_of

CONFIG, _CARD = "config_sentence_transformers.json", "README.md"
DESCRIPTIONS = (TOKENIZER, MODULES, _CARD, "*config.json", CONFIG)
# A multilingual tokenizer has 100,000 tokens or more, of which the longest may all be English.
_MONOLINGUAL_SIZES = range(10_000, 60_000)
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_DEMANDS_PROMPT = re.compile(
    r"(should|must|needs? to)\W+(start with|be prefixed|(include|add)[^.\n]{0,40}(prefix|prompt))",
    re.IGNORECASE,
)


class Usage(NamedTuple):
    """None stands for what is not known."""

    pooling: str | None
    prompt: str | None
    languages: str | None
    lacks_layers: bool = False
    """Whether it is a conversion that has lost its original's dense layers."""


def read_usage(files: Files) -> Usage:
    """A conversion to ONNX that does not describe itself is described by its original."""
    own, card = _own_usage(files), _metadata(files)
    original = card.get("base_model")
    original = original[0] if isinstance(original, list) and len(original) == 1 else original
    is_conversion = files.find(*files.graphs) and not files.find(MODULES)
    is_conversion = is_conversion and card.get("base_model_relation") in (None, "quantized")
    if (
        not is_conversion
        or not _REPOSITORY.fullmatch(str(original))
        or Path(original or "").exists()
    ):
        return own
    try:
        (base := Files(str(original))).fetch(*DESCRIPTIONS)
    except OSError:
        return own if own.pooling else own._replace(prompt=own.prompt or None)
    its, lacks_layers = _own_usage(base), bool(later_modules(list_modules(base)))
    pooling, languages = own.pooling or its.pooling, own.languages or its.languages
    return Usage(pooling, own.prompt or its.prompt, languages, lacks_layers)


def language_of(tokenizer: Any) -> str | None:
    """For a card that names none: the language of nearly all a tokenizer's words, if any."""
    if (size := tokenizer.get_vocab_size()) not in _MONOLINGUAL_SIZES:
        return None
    starts = range(0, size - 100, size // 40)
    samples = (tokenizer.decode([*range(start, start + 100)]) for start in starts)
    found = Counter(max(one, key=one.__getitem__) for one in map(probabilities, samples))
    ((language, count),) = found.most_common(1)
    return language if count >= 0.85 * len(starts) else None


def _own_usage(files: Files) -> Usage:
    return Usage(pooling_of(list_modules(files)), _prompt(files), _languages(_metadata(files)))


def _metadata(files: Files) -> dict[str, Any]:
    from huggingface_hub import metadata_load

    return (metadata_load(card) if (card := files.find(_CARD)) else None) or {}


def _languages(card: dict[str, Any]) -> str | None:
    listed = card.get("language") or []
    # YAML reads Norwegian's code as false.
    codes = [one or "no" for one in (listed if isinstance(listed, list) else [listed])]
    if not all(map(is_language, codes)):  # Such as "multilingual".
        return "any"
    return ",".join(dict.fromkeys(map(language_code, codes))) or None


def _prompt(files: Files) -> str | None:
    """Texts are compared with texts here, so a prompt that only queries take is not used."""
    config = files.read(CONFIG)
    if default := config.get("default_prompt_name"):
        return str(config["prompts"][default])
    prompts = {name.lower(): text for name, text in (config.get("prompts") or {}).items() if text}
    if not all("query" in name for name in prompts):
        return prompts.get("classification") or prompts.get("query")
    card = path.read_text("utf-8", "replace") if (path := files.find(_CARD)) else ""
    shown = set(re.findall(r"""["'`](classification|query|passage): """, card))
    if "classification" in shown:
        return "classification: "
    if {"query", "passage"} <= shown:
        return "query: "
    return None if _DEMANDS_PROMPT.search(card) else ""
