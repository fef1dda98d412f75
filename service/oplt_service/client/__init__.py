"""A typed client for the service. It loads neither Numba nor FastAPI."""

from oplt_service.client.client import Client
from oplt_service.client.records import Prediction, Receipt, Scored, ServiceError, Skipped

__all__ = ["Client", "Prediction", "Receipt", "Scored", "ServiceError", "Skipped"]
