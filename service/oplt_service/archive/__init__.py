"""What outlives the log: snapshots, trimmed events and model files, in a directory or on S3."""

from oplt_service.archive.formats import IDENTITY as IDENTITY
from oplt_service.archive.formats import IMPORT as IMPORT
from oplt_service.archive.formats import SNAPSHOT as SNAPSHOT
from oplt_service.archive.model_archive import ModelArchive as ModelArchive
from oplt_service.archive.model_archive import archived_models as archived_models
from oplt_service.archive.store import Store as Store
