import csv
import io
from datetime import datetime

import openpyxl
import pytest

from coverslip.errors import CoverslipError
from coverslip.slides.manifest import ManifestRow, read_manifest
from coverslip.tables.writer import write_table

CLEAN = "file,case,split,label,lab,mpp\na.png,007,train,positive,Münster,0.25\nb.png,008,test,,,\n"
EXPECTED = {
    "a.png": ManifestRow("a.png", "007", "train", "positive", "Münster", mpp=0.25),
    "b.png": ManifestRow("b.png", "008", "test"),
}


def read(tmp_path, content):
    (tmp_path / "m.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_manifest(tmp_path / "m.csv", ["positive", "negative"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("0.25", "0,25"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        "Nail study, 2026\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
        "Files,,,,,\n" + CLEAN,
        "Image\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("file,case", "File,CASE").replace("positive", "Positive").replace("train", "Training"),
        CLEAN.replace("file,case", "File name,Patient_ID").replace("lab,mpp", "Laboratory,Pixel size (µm)"),
        CLEAN.replace("positive", "Yes").replace("0.25", "0.25 µm/px").replace("test,,,", "test,N/A,-,n/a"),
        CLEAN.replace("007", "\u200b007\xa0").replace("train", "train.") + "Total,,,,,0.25\n",
        CLEAN.replace("a.png", "D:\\scans\\a.png"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,case\na.png,1\n", "no column named 'file'"),
        ("file,case\n", "no rows"),
        ("file,label\na.png,maybe\n", "line 2: The label 'maybe' is not one of"),
        ("file,label\na.png,-\n", "line 2: The label '-' is not one of"),
        ("file,case\na.png,#REF!\n", "line 2: The case is a spreadsheet's error"),
        ("file,mpp\n\na.png,353\n", "line 3: A pixel size of 353"),
        ("file,mpp\na.png,inf\n", "line 2: The mpp 'inf' is not a number"),
        ("file,mpp\na.png,0,25\n", "line 2: more cells"),
        ("file,case\na.png,1\nA.PNG,2\n", "listed twice"),
        ("file,case,split\na.png,1,train\nb.png,1,test\n", "Case 1 is in both train and test"),
        ("file,label,label\na.png,positive,negative\n", "two columns named 'label'"),
        ('file,case\na.png,"1\nb.png,2\n', "quotation marks"),
    ],
)
def test_a_wrong_manifest_names_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(CoverslipError, match=message):
        read(tmp_path, content)


def test_text_in_a_written_table_never_becomes_a_formula():
    file = io.StringIO()
    write_table(file, ["file", "score"], [["=1+1.png", -0.5]])
    assert file.getvalue().splitlines()[1] == "'=1+1.png,-0.5"


@pytest.mark.parametrize("name", ["=1+1", "-5", " @x", "＝1", "a;=1+1", 'a\t"+1', "O'Neil-Smith"])
def test_no_separator_setting_finds_a_formula_and_the_text_reads_back(tmp_path, name):
    write_table(file := io.StringIO(), ["file", "case"], [["a.png", name]])
    for separator in ",;\t":
        cells = [cell for row in csv.reader(file.getvalue().splitlines(), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@＝"))]
    assert read(tmp_path, file.getvalue())["a.png"].case == " ".join(name.split())


def test_a_workbook_reads_as_it_looks(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    rows = [["a.png", 7, True], ["b.png", None, 0], ["c.png", "008", None], ["d.png", datetime(2024, 1, 2), None]]
    for row in (["Nail study"], ["Files"], ["File", "Case", "Label"], *rows):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    sheet.merge_cells("B4:B5")
    book.save(tmp_path / "m.xlsx")
    found = [(row.case, row.label) for row in read_manifest(tmp_path / "m.xlsx", ["positive", "negative"]).values()]
    assert found == [("007", "positive"), ("007", "negative"), ("008", ""), ("2024-01-02", "")]


def test_a_table_may_have_one_column(tmp_path):
    assert list(read(tmp_path, "Nail study\nfile\na.png\nb.png\n")) == ["a.png", "b.png"]
