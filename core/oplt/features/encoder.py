"""The sentence encoder, and giving texts their embeddings.

A model never runs the encoder. Whoever takes input from outside calls `embed` first, and a log
holds the vectors, so that every replica learns the same bits and a replay needs no encoder.

The setting `encoder` is a Hugging Face name or a folder, with `tokenizer.json` and one of these:

- `onnx/model.onnx` or `model.onnx`. The name may go on to another file, as in
  `NAME/onnx/model_quantized.onnx`.
- `model.safetensors` of a BERT, DistilBERT, RoBERTa, XLM-RoBERTa or MPNet. It runs slower.
- `model.safetensors` of static embeddings, as model2vec or sentence-transformers saves them.

It reads the first 128 tokens of a text, or 512 if it is static. Dense layers follow `modules.json`.
These settings are filled in when a model is made, unless you give them:

- `encoder_revision` is that of the copy in the cache, or else the newest.
- `encoder_pooling` is `onnx` if the graph pools, or else what the pooling's `config.json` says.
- `encoder_prompt` is the default prompt, or else the one for classification or, if documents take
  one too, the one for queries. A card that shows `classification: ` or `query: ` counts as well.
- `encoder_languages` is the card's `language`, or else that of a monolingual tokenizer, or `any`.

An ONNX conversion without `modules.json` takes these from the `base_model` on its card. Where the
pooling or the prompt cannot be known, the error asks for it. A text that is clearly in none of the
languages gets no embedding, and is learned and ranked by its words alone. So is a stream entry
without an `embedding`.

The settings keep a checksum of the encoder's files, pooling and prompt. If the files are missing or
different, a request that needs them fails and changes nothing; `encoder` may then be pointed at a
copy. A rebuild can add an encoder to a model, but cannot change it. To use an encoder of your own,
set `embedding_size` instead, and give an `embedding` with each example, input and concept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

from oplt.data.concept import Concept
from oplt.data.edits import Vocabulary
from oplt.data.example import Example, entry_field
from oplt.data.languages import may_be_in
from oplt.errors import InputError
from oplt.features.pretrained.files import cached_revision as cached_revision
from oplt.features.pretrained.pins import load as load
from oplt.features.pretrained.pins import pinned as pinned
from oplt.features.pretrained.sentences import CHARACTERS
from oplt.settings import Settings

_Input = TypeVar("_Input", bound=str | Example)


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
        texts = [_text_of(inputs[index]) for index in lacking]
        if (languages := settings.encoder_languages or "any") != "any":
            texts = [text if may_be_in(text, languages.split(",")) else "" for text in texts]
        for index, embedding in zip(lacking, load(settings)(texts), strict=True):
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
    # In whatever language: a label without an embedding would lose to all that have one.
    embeddings = load(settings)(list(lacking.values())) if lacking else []
    for label, embedding in zip(lacking, embeddings, strict=True):
        done[label] = replace(concepts[label], embedding=embedding)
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
    fields = sorted((len(value), value[:CHARACTERS]) for value in text.values() if value)
    return ". ".join(value for _, value in fields)
