"""Opens CSV and xlsx tables as people save them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.tables.csv_files import open_csv
from coverslip.tables.table import InputTable
from coverslip.tables.workbooks import open_workbook

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNSUPPORTED_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")


@contextmanager
def open_table(path: Path, *keys: str) -> Iterator[InputTable]:
    """Streams a table that may be too large to hold. The header is the first line that names one of the `keys`."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise CoverslipError(f"{path.name}: {error.strerror}.") from error
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED_SUFFIXES:
        raise CoverslipError(f"{path.name} is in a format that is not read. Save it as xlsx or CSV.")
    open_file = open_workbook if suffix in WORKBOOK_SUFFIXES else open_csv
    with open_file(path, keys) as table:
        yield table
