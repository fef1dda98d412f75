"""`oplt create`: a new model in a running service."""

from typing import TYPE_CHECKING, Any

from oplt_command.flags import with_client, with_setting_flags
from oplt_command.terminal import show

if TYPE_CHECKING:
    from oplt_service.client import Client


@with_setting_flags
@with_client
def create(*, settings: dict[str, Any], client: "Client") -> None:
    """Create a model in a running service, unless it is there with these settings."""
    client.create(**settings)
    show(f"The model {client.model} is there.")
