"""Parquet, read a part at a time through PyArrow.

It needs the extra `parquet`. Messages give a row's number, from 1, as its line.
"""

from collections.abc import Iterator

from oplt.data.layout import TABLE_OPTIONS
from oplt.extras import install_advice
from oplt.formats.cells import composed
from oplt.formats.columns import parse_table
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.source import FormatError, Source

OPTIONS = TABLE_OPTIONS


def parse(source: Source, options: Options) -> Iterator[Record]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise source.error(None, f"is Parquet, which {install_advice('parquet')}") from None
    with source.seekable() as file:
        try:
            table = parquet.ParquetFile(file)
            parts = table.iter_batches(batch_size=1024)
            columns = (
                [c.to_pylist(maps_as_pydicts="lossy") for c in part.columns] for part in parts
            )
            rows = (composed(row) for part in columns for row in zip(*part, strict=True))
            yield from parse_table(source, options, 0, table.schema_arrow.names, enumerate(rows, 1))
        except FormatError:
            raise
        except (ArrowException, OverflowError, ValueError) as error:  # As for a time out of range.
            raise source.error(None, f"is no readable Parquet file ({error})") from None
