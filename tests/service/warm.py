"""Imported once by the fork server, so that each replica it forks starts in a moment."""

import oplt
import tests.service.forked  # noqa: F401

oplt.warm_up()
