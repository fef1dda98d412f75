"""A later release, made up: with a higher `recipe.VERSION`, one more setting, and other defaults
for the settings and for the constants that a model keeps.

`python -m tests.stored.later_release ARGUMENTS` runs pytest under it.
"""

import re
import sys
from importlib.machinery import SourceFileLoader

import pytest

# Another `algorithm`, `families` or `table_layout` could be no default. The rest are settings of
# one kind of model, which a stored one of the other kind holds at their defaults: a release must
# convert it to change those.
KEPT = (
    *("algorithm", "forest_trees", "preset", "growth", "arity", "learner", "storage", "trees"),
    *("regularization", "learning_rate", "search_limit"),
    *("encoder", "encoder_checksum", "embedding_size"),
    *("encoder_revision", "encoder_pooling", "encoder_prompt", "encoder_languages"),
    *("families", "table_layout"),
)
_REPLACED = "_unchanged, checked = checked, _later(checked)\n"
_ADDED = '\n    added: int = checked(3, "A setting that no stored model has.", low=1, high=9)'


def changed(checked):
    def with_another_default(default, *text, **rules):
        if rules.get("choices"):
            other = next(choice for choice in rules["choices"] if choice != default)
        elif isinstance(default, bool | str | None):
            other = {True: False, False: True, None: 3, "": "title=2"}.get(default, "hamming")
        else:
            other = type(default)(default * 0.7)
            other = other if rules["low"] <= other != default else default + 1
        return checked(other, *text, **rules)

    return with_another_default


def install():
    """Rewrite the modules that hold defaults, as they are imported."""
    get_code = SourceFileLoader.get_code

    def get_later_code(loader, name):
        if not re.fullmatch(r"oplt\.(settings|\w*recipe(\.\w+)?)", name):
            return get_code(loader, name)
        source = loader.get_source(name)
        for old, new in (
            ("import Checked, checked\n", "import Checked, checked\n" + _REPLACED),
            ("\n    growth: str", _ADDED + "\n    growth: str"),
            ("\nVERSION = ", "\nVERSION = 1 + "),
        ):
            source = source.replace(old, new)
        for kept in KEPT:
            source = re.sub(rf"(\n    {kept}: .* = )checked\(", r"\1_unchanged(", source)
        sys.modules[name]._later = changed
        return compile(source, loader.path, "exec")

    SourceFileLoader.get_code = get_later_code


if __name__ == "__main__":
    install()
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
