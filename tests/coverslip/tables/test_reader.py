import csv

import openpyxl
import pytest

from coverslip.tables.reader import open_table, read_table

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
    assert read_table(path, keys=["case"], columns={"answer": ["reader_a"], "absent": ["age"]}) == [
        (4, {"answer": "yes", "absent": ""}),
        (7, {"answer": "no", "absent": ""}),
    ]


def test_the_filled_cells_of_a_csv_file_are_counted_exactly_in_the_given_columns(tmp_path):
    rows = [["1", "yes; sure", "two\nlines", "x"], ["2", "", "no"], ["3", "yes"], [], ["4"]]
    with open_table(save(tmp_path / "a.csv", [*CAPTION, HEADER, *rows]), "case") as table:
        assert table.holds_more([1, 2], 3)
        assert not table.holds_more([1, 2], 4)
        assert [cells[0] for _, cells in table.rows] == ["1", "2", "3", "4"]
