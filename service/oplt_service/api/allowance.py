"""What of the machine a key that is limited to some models may have a model use.

Two settings reach past a model: `max_memory`, and `encoder`, which names a folder or a download.
Every other is held to a range, and spends memory only within `max_memory`.
"""

from collections.abc import Mapping
from typing import Any

from fastapi import Request

from oplt import Settings
from oplt.features.encoder import cached_revision
from oplt_service.api.access import rights_of
from oplt_service.api.keys import LEVELS
from oplt_service.api.lookup import replica_of
from oplt_service.api.problems import HttpError
from oplt_service.replica.served import ServedModel

_LIMITED = "a key that is limited to some models"


def most_memory(request: Request, served: ServedModel | None) -> int | None:
    """The highest `max_memory` that the caller may set, or None for an admin of all models."""
    if rights_of(request).level >= LEVELS["admin"]:
        return None
    present = served.model.recipe.settings.max_memory if served and served.exists else 0
    return max(int(replica_of(request).config.max_model_memory), present)


def check_allowance(request: Request, served: ServedModel | None, given: Mapping[str, Any]) -> None:
    """Call it before the encoder is loaded: even the error would tell what the machine holds."""
    if (most := most_memory(request, served)) is None:
        return
    if "max_memory" in given and Settings(max_memory=given["max_memory"]).max_memory > most:
        detail = f"max_memory: {_LIMITED} may set at most {most:,} bytes (OPLT_MAX_MODEL_MEMORY)."
        raise HttpError(403, "forbidden", detail)
    present = served.model.recipe.settings if served and served.exists else Settings()
    allowed = replica_of(request).config.allowed_encoders
    if given.get("encoder") not in (None, present.encoder, *allowed):
        listed = ", ".join(allowed) or "none"
        detail = f"encoder: {_LIMITED} may name only those in OPLT_ALLOWED_ENCODERS ({listed})."
        raise HttpError(403, "forbidden", detail)
    # Anyone can add a revision to a repository, by proposing a change to it.
    name, revision = given.get("encoder") or present.encoder, given.get("encoder_revision")
    is_new = revision not in (None, present.encoder_revision)
    if name and is_new and not cached_revision(name, str(revision)):
        detail = f"encoder_revision: {_LIMITED} may name only one that this service has used."
        raise HttpError(403, "forbidden", detail)
