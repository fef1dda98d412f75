"""`oplt serve`: run one replica of the service."""

import gc
from pathlib import Path
from typing import Annotated, Any

import typer


def setting_flag(name: str, help: str) -> Any:
    """Left out, a flag is None, and the setting comes from its variable or its default."""
    variable = "OPLT_" + name[2:].upper().replace("-", "_")
    return typer.Option(name, help=f"{help} Also {variable}.", show_default=False)


def serve(
    host: Annotated[str | None, setting_flag("--host", "The address. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, setting_flag("--port", "Default: 8000.")] = None,
    data_dir: Annotated[
        Path | None,
        setting_flag(
            "--data-dir", "For snapshots, the archive and the embedded log. Default: oplt-data."
        ),
    ] = None,
    redis_url: Annotated[
        str | None,
        setting_flag("--redis-url", "Keep the log in Redis, for several replicas to share."),
    ] = None,
    store_url: Annotated[
        str | None,
        setting_flag("--store-url", "Keep snapshots and the archive in s3://bucket/prefix."),
    ] = None,
    models: Annotated[
        str | None, setting_flag("--models", "Serve only these models, with commas between.")
    ] = None,
    workers: Annotated[
        int | None,
        setting_flag(
            "--workers", "Answer predictions in this many processes, beside one that learns."
        ),
    ] = None,
    demo: Annotated[
        bool, setting_flag("--demo", "Teach an empty default model a few model-labelled examples.")
    ] = False,
    no_auth: Annotated[
        bool, setting_flag("--no-auth", "Allow a public address although no API key is set.")
    ] = False,
    adopt: Annotated[
        bool,
        setting_flag("--adopt", "Go on from the data directory's snapshots, if its log is lost."),
    ] = False,
) -> None:
    """Serve models over HTTP, and learn from feedback.

    docs/reference/service-settings.md has every setting.
    """
    flags = dict(locals())
    gc.disable()  # It only slows the imports. The server turns it back on.
    from oplt_service.config import Config

    # A switch that is left out must not override its variable.
    config = Config.load(
        **{name: None if value is False else value for name, value in flags.items()}
    )
    if config.workers:
        from oplt_service.workers.supervisor import run
    else:
        from oplt_service.api.server import run
    run(config)
