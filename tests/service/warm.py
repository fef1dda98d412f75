"""Imported once by the fork server, so that each replica it forks starts in a moment."""

import oplt
import oplt_service.api.server
import oplt_service.cli
import oplt_service.log.redis  # noqa: F401

oplt.warm_up()
