"""Lists the changes to public Python names that could break a program written for a release."""

import argparse

import griffe

from tests.docs.public import MODULES


def public(module):
    """The module without what its `__all__` leaves out. Griffe would compare submodules too."""
    shown = griffe.Module(module.path, filepath=module.filepath)
    shown.members = {
        name: module[name].final_target if module[name].is_alias else module[name]
        for name in module.exports
    }
    return shown


def breaks(release):
    places = {"search_paths": ["core", "service"], "allow_inspection": False}
    for package in dict.fromkeys(name.partition(".")[0] for name in MODULES):
        old, new = griffe.load_git(package, ref=release, **places), griffe.load(package, **places)
        for name in (name for name in MODULES if name.partition(".")[0] == package):
            yield from griffe.find_breaking_changes(
                *(public(one.modules_collection[name]) for one in (old, new))
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="its tag or commit")
    for one in breaks(parser.parse_args().release):
        print(one.explain())
