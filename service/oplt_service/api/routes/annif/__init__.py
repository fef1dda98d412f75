"""Annif's REST API, so that its clients need only another address. A project is a model."""

from oplt_service.api.routes.annif.routes import router as router
