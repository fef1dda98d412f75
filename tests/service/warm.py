"""Imported once by the fork server, so that each replica it forks starts in a moment."""

import oplt
import oplt_service.api.server
import oplt_service.log.redis
import oplt_service.log.sqlite
import oplt_service.workers.supervisor  # noqa: F401
import tests.service.forked  # noqa: F401

oplt.warm_up()
