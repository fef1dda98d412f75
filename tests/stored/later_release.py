"""A later release, made up: it has one more setting, and every default and constant is changed.

`python -m tests.stored.later_release ARGUMENTS` runs pytest under it.
"""

import sys
from importlib.machinery import SourceFileLoader

import pytest

_ADDED = '\n    added: int = checked(3, "A setting that no stored model has.", low=1, high=9)'


def changed(checked):
    def with_another_default(default, *text, **rules):
        if rules.get("choices"):
            other = next(choice for choice in rules["choices"] if choice != default)
        elif isinstance(default, bool | str | None):
            other = {True: False, False: True, None: 3}.get(default, "hamming")
        else:
            other = type(default)(default * 0.7)
            other = other if rules["low"] <= other != default else default + 1
        return checked(other, *text, **rules)

    return with_another_default


def install():
    """Rewrite the two modules that hold defaults, as they are imported."""
    get_code = SourceFileLoader.get_code

    def get_later_code(loader, name):
        if name not in ("oplt.settings", "oplt.recipe"):
            return get_code(loader, name)
        source = loader.get_source(name)
        for old, new in (
            ("import Checked, checked\n", "import Checked, checked\nchecked = _later(checked)\n"),
            ("\n    growth: str", _ADDED + "\n    growth: str"),
            ("\nVERSION = ", "\nVERSION = 1 + "),
        ):
            source = source.replace(old, new)
        sys.modules[name]._later = changed
        return compile(source, loader.path, "exec")

    SourceFileLoader.get_code = get_later_code


if __name__ == "__main__":
    install()
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
