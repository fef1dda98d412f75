"""The modules whose `__all__` the reference shows. Every other module is private."""

MODULES = (
    "oplt",
    "oplt.formats",
    "oplt.metrics",
    "oplt.planning",
    "oplt.sklearn",
    "oplt_service.client",
)
