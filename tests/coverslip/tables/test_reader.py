import csv

import openpyxl
import pytest

from coverslip.errors import CoverslipError
from coverslip.tables.reader import open_table

CAPTION = [["case"], []]
HEADER = ["Case", "Reader A", "Reader B", "Remark"]


def save(path, rows):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    return path


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_rows_keep_their_line_numbers_below_a_caption(tmp_path, name):
    path = save(tmp_path / name, [*CAPTION, HEADER, ["1", "yes"], [], HEADER, ["2", " no "], ["Total", "1"]])
    with open_table(path, "case") as table:
        assert (table.column("reader_a"), table.column("age")) == (1, None)
        assert list(table.rows) == [(4, ["1", "yes", "", ""]), (7, ["2", "no", "", ""])]


def test_the_filled_cells_of_a_csv_file_are_counted_exactly_in_the_given_columns(tmp_path):
    rows = [["1", "yes; sure", "two\nlines", "x"], ["2", "", "no"], ["3", "yes"], [], ["4"]]
    with open_table(save(tmp_path / "a.csv", [*CAPTION, HEADER, *rows]), "case") as table:
        assert table.holds_more([1, 2], 3)
        assert not table.holds_more([1, 2], 4)
        assert [cells[0] for _, cells in table.rows] == ["1", "2", "3", "4"]


def first_cell(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(f"case;file\r\n{text};a.jpg\r\n{text};b.jpg\r\n".encode(encoding))
    with open_table(tmp_path / "a.csv", "case") as table:
        return next(table.rows)[1][0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["Fall №5", "病例一", "张伟", "Иванов", "µ", "Ã¼"])
def test_unicode_is_read_as_it_is(tmp_path, text, encoding):
    assert first_cell(tmp_path, text, encoding) == text


@pytest.mark.parametrize("text", ["Weiß", "Größe", "0,25 µm", "Søren Kjær", "Conceição", "O’Neil – N°2", "3 mm³"])
def test_excels_western_code_page_is_read(tmp_path, text):
    assert first_cell(tmp_path, text, "cp1252") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Fall №5", "cp1251"), ("Иванов", "cp1251"), ("Łukasz", "cp1250"), ("张伟", "gbk"), ("山田太郎", "cp932")],
)
def test_other_code_pages_are_refused(tmp_path, text, encoding):
    with pytest.raises(CoverslipError, match="Save it as xlsx or as CSV UTF-8"):
        first_cell(tmp_path, text, encoding)
