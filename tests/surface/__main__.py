"""`python -m tests.surface [NAME...]`: record what has been added to the public surface."""

import sys
from importlib import import_module

from tests.surface.promises import current, record, surfaces


def main(names):
    status = 0
    for name in names or surfaces():
        try:
            changes = record(name, current(name))
        except ValueError as refusal:
            print(refusal, file=sys.stderr)
            status = 1
            continue
        print(f"{name}: {len(changes)} lines changed")
        # A surface may keep more beside its record, such as the schema that the lines came from.
        if keep := getattr(import_module(f"tests.surface.{name}_surface"), "keep", None):
            keep()
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
