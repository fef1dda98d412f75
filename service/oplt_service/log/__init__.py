"""The log: one ordered stream of entries for each model, on Redis or in SQLite."""

from oplt_service.log.base import Head as Head
from oplt_service.log.base import Log as Log
from oplt_service.log.base import Page as Page
from oplt_service.log.base import Step as Step
