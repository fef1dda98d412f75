"""What `oplt train` says of files that can be read, but that make a poor model or none."""

import re

import oplt
from oplt import Example, InputError
from oplt.formats.source import listed
from oplt.settings import parse_weights
from oplt_command.terminal import say

# An end tag, a line break or an entity. `<` alone is as likely to be mathematics or an address.
_MARKUP = re.compile(r"</[a-z][a-z1-6]*>|<br\s*/?>|&(nbsp|amp|lt|gt|quot|#\d+);", re.IGNORECASE)
_SAMPLED = 2000


class DataCheck:
    def __init__(self) -> None:
        self.refused = 0
        self._has_input = False
        self._examples = self._without_labels = 0
        self._fields: set[str] = set()
        self._sampled = self._with_markup = 0

    def update(self, examples: list[Example]) -> None:
        self._has_input = self._has_input or any(
            one.text or one.features or one.is_by_id for one in examples
        )
        for example in examples if len(self._fields) < _SAMPLED else ():
            self._fields.update(example.text if isinstance(example.text, dict) else ())
            self._fields.update(name.partition("=")[0] for name in example.features or ())
        # All of the first examples, and then a few of each batch.
        for example in examples[:: 1 if self._sampled < _SAMPLED else 32]:
            texts = (
                example.text.values() if isinstance(example.text, dict) else [example.text or ""]
            )
            self._sampled += 1
            self._with_markup += any(_MARKUP.search(text) for text in texts)
        self._examples += len(examples)
        self._without_labels += sum(
            not (one.labels or one.partial or one.withdrawn) for one in examples
        )

    def report(self, model: "oplt.Estimator") -> None:
        if not (self._has_input and model.n_labels):
            missing = "a label" if self._has_input else "text or features"
            raise InputError(
                "", f"no example has {missing}; `oplt convert FILE` shows what is read"
            )
        # Where records have one label each, a record without one is more often an oversight.
        usual = 0 if model.settings.one_label else self._examples / 10
        if (none := self._without_labels) > usual:
            teach = "example teaches" if none == 1 else "examples teach"
            say(f"{none:,} {teach} that no label applies. Remove any not labelled yet.")
        if self._with_markup > self._sampled / 10 and not model.settings.strip_html:
            share = f"{self._with_markup / self._sampled:.0%} of the texts"
            say(f"About {share} hold HTML, whose markup is learned as words. Try --strip-html.")
        unmet = sorted(parse_weights(model.settings.field_weights).keys() - self._fields)
        if unmet and len(self._fields) < _SAMPLED:
            fields = listed(sorted(self._fields)) or "none, as a single text has no name"
            say(f"--field-weights names {listed(unmet)}, but the examples' fields are {fields}.")
