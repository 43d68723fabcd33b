import csv
import io
import re
import zipfile
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privsdk._change import student_t
from privsdk._core import PrivsdkError
from privsdk._tables import Copied, csv_chunks, escape, read_table, twin_key, unescape
from privsdk._tables.cells import Column, read_numbers
from privsdk._tables.dates import read_dates
from privsdk._tables.reading import Table

DAYS = [date(2025, 12, 20) + timedelta(day) for day in range(24)]
SPELLINGS = [
    *("%y-%m-%d", "%d-%m-%y", "%m-%d-%y", "%d/%m/%y", "%m.%d.%Y", "%d.%m.%Y", "%d. %m. %Y", "%Y/%m/%d"),
    *("%d%m%y", "%y%m%d", "%m%d%y", "%d%m%Y", "%Y%m%d", "%d%b%Y", "%d-%b-%y", "%A, %B %d, %Y"),
    *("%Y年%m月%d日", "%a %b %d 00:00:00 %Y", "%Y%m%dT000000Z", "%Y-%m-%d_00-00-00"),
]


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    path = tmp_path_factory.mktemp("column") / "table.csv"
    path.write_text("a\n")
    table = Table(path, ["a"])
    return lambda cells: Column(table, "a", list(enumerate(cells, 2)))


@pytest.fixture
def read(tmp_path):
    def read(content, required=("speaker",)):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_table(tmp_path / "table.csv", required))

    return read


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_are_read_in_the_order_that_the_column_shows(column, spelling):
    for lose_zeros in (False, True):
        cells = [day.strftime(spelling).lstrip("0" * lose_zeros) for day in DAYS]
        assert [time.date() for time in read_dates(column(cells))] == DAYS


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(SPELLINGS),
    st.dates(date(2010, 1, 1), date(2035, 1, 1)),
    st.lists(st.integers(0, 700), min_size=1, max_size=12),
)
def test_dates_are_right_or_refused(column, spelling, start, offsets):
    days = [start + timedelta(offset) for offset in offsets]
    try:
        times = read_dates(column([day.strftime(spelling) for day in days]))
    except PrivsdkError as error:
        assert "may come first" in str(error)
    else:
        assert [time.date() for time in times] == days


@pytest.mark.parametrize(
    "cells",
    [
        ["03.11.2026", "04.11.2026"],
        ["26-03-20", "26-03-21"],
        ["200326", "210326"],
        ["18/03/2026", "03/19/2026"],
        ["26-03-20", "21/03/2026"],
        ["30.03", "01.04"],
        ["30.3", "1.4"],
        [f"{15 - year // 20}.08.{year}" for year in range(17, 26)],
        ["22-Sep-15", "22-Dec-15", "23-Mar-16", "23-Jun-15", "23-Sep-14"],
        ["2026-02-30"],
        ["2026-03-02 25:00"],
        ["March 2026"],
        ["2026-03-02", "46083"],
    ],
)
def test_dates_that_could_be_others_are_refused(column, cells):
    with pytest.raises(PrivsdkError, match="write a date as"):
        read_dates(column(cells))


@pytest.mark.parametrize(
    "cell",
    [
        *("3/18/26 2:05 PM", "2026-03-18T14:05:00.000+01:00", "18th of March 2026 at 2:05 p.m."),
        *("20260318_1405", "Wed Mar 18 2026 14:05:00 GMT+0100 (CET)", "Wed Mar 18 14:05:00 CET 2026"),
    ],
)
def test_a_time_is_that_of_the_persons_own_clock(column, cell):
    assert read_dates(column([cell])) == [datetime(2026, 3, 18, 14, 5)]


@pytest.mark.parametrize("spelling", ["1,308.5", "1.308,5", "1 308,5", "1'308.5"])
def test_grouped_thousands_are_read_where_they_are_plain(column, spelling):
    assert read_numbers(column([spelling, "2.25", "#DIV/0!"])) == [1308.5, 2.25, None]


def test_a_point_beside_decimal_commas_may_mark_thousands(column):
    with pytest.raises(PrivsdkError, match="row 3"):
        read_numbers(column(["998,5", "1.002"]))


@pytest.mark.parametrize(
    ("codec", "name"),
    [("cp1251", "Иванов"), ("cp1250", "Dvořák"), ("mac-roman", "Zürich"), ("cp1252", "Søren")]
    + [(codec, "Zoë") for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")],
)
@pytest.mark.parametrize("rows_above", [0, 3000])
def test_a_table_keeps_its_own_letters(read, codec, name, rows_above):
    text = "speaker,site\r\n" + f"P1,{'x' * 80}\r\n" * rows_above + f"P2,{name}\r\n"
    assert read(text.encode(codec))[-1][1]["site"] == name


def test_a_workbook_is_named(read):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(PrivsdkError, match="save its sheet as CSV"):
        read(content.getvalue())


def test_rows_have_the_numbers_that_a_spreadsheet_shows(read):
    text = 'sep=;\nMy study\n\nspeaker;"Long\nnote"\nA;"one\ntwo"\n;\nB;x\n'
    assert read(text) == [
        (4, {"speaker": "A", "long note": "one two"}),
        (6, {"speaker": "B", "long note": "x"}),
    ]


def test_thousands_of_columns_are_read(read):
    names = [f"pcm_fftMag_spectralFlux_sma_{number}" for number in range(6373)]
    ((_, row),) = read(";".join([*names, "Speaker"]) + "\n" + "1;" * len(names) + "A\n")
    assert len(row) == 6374 and row["speaker"] == "A"


def test_only_what_a_spreadsheet_would_run_or_change_is_escaped():
    kept = ["1001", "P01", "01-001", "-3", "2.5", "2026-03-31", "Marta1", "'t Hart", "-", "_a"]
    changed = ["1.50", "3-4", "MAR1", "1e5", "+3", "TRUE", "1/2", "5%"]
    harmed = ["007", "1234567890123456", "=1+1", " @SUM(A1)", "-1+A1", "+cmd"]
    assert [text for text in kept + changed + harmed if escape(text) == f"'{text}"] == changed + harmed
    assert [text for text in kept + changed + harmed if escape(Copied(text)) != text] == harmed
    assert escape("a;=1\n@b") == "a;'=1\n'@b"


@settings(derandomize=True, max_examples=500)
@given(st.text("'\"=+-@;,.\t\r\n 01ea"), st.sampled_from([str, Copied]))
def test_reading_undoes_writing(text, kind):
    written = b"".join(csv_chunks([[kind(text), None]])).decode()
    ((cell, _),) = csv.reader(io.StringIO(written, newline=""))
    assert unescape(cell) == re.sub("\r\n?", "\n", text)
    assert not re.search(r"(^|[;\t\n]) *[=@]a", cell)


def test_the_apostrophes_of_earlier_exports_are_undone(read):
    assert [row["speaker"] for _, row in read("speaker\n'1001\n'007\n't Hart\n")] == [
        "1001",
        "007",
        "'t Hart",
    ]


def test_names_that_may_be_one_persons_share_a_key():
    assert len({*map(twin_key, ["007", "7", "7.0"])}) == len({*map(twin_key, ["P01", "p1", "\u042001"])}) == 1
    assert len({*map(twin_key, ["P10", "P1", "P100", "1.01", "1.1", "1-01", "11", "0"])}) == 8


def test_students_t_is_that_of_the_tables():
    assert [round(student_t(n), 3) for n in (1, 2, 10, 1e6)] == [12.706, 4.303, 2.228, 1.96]
