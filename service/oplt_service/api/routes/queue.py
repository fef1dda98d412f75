"""The routes of the review queue."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1/models/{name}/queue", tags=["review"])
