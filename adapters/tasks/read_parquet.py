"""Records from Parquet."""

import importlib
from pathlib import Path

from ...core.errors import UsageError
from .records import Record


def parquet_records(path: Path) -> list[Record]:
    try:
        arrow, parquet = importlib.import_module("pyarrow"), importlib.import_module("pyarrow.parquet")
    except ImportError:
        raise UsageError(f"Reading {path} needs pyarrow. Install the extra: `afterplay[parquet]`.") from None
    try:
        # Given a name, pyarrow would take one that looks like a URL for a remote file.
        with path.open("rb") as file:
            rows = parquet.ParquetFile(file).read().to_pylist()
    except (OSError, ValueError, arrow.ArrowException) as error:
        raise UsageError(f"Cannot read {path} as Parquet: {error}") from None
    return [Record(f"{path}, row {number}", row) for number, row in enumerate(rows, 1)]
