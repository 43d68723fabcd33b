"""Reading and writing tables, as people and spreadsheets save them."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._tables.cells import Column, read_numbers
    from privsdk._tables.dates import read_dates
    from privsdk._tables.manifest import Recording, read_manifest
    from privsdk._tables.names import Spellings, clean_name, twin_key
    from privsdk._tables.reading import Table, is_missing, read_table
    from privsdk._tables.spreadsheet import Copied, csv_chunks, escape, unescape, write_table
    from privsdk._tables.text import read_text, read_utf8
    from privsdk._tables.titles import PREFIX, added_column
else:
    __getattr__ = offer(__name__)
