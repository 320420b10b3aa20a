import csv
import io
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.slides.file_matching import FileIndex
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_plan import Planner
from coverslip.slides.manifest_tables import read_manifest_table
from coverslip.tables.writer import write_table

CLEAN = "file,case,split,label,lab,mpp\na.png,007,train,positive,Münster,0.25\nb.png,008,test,,,\n"
EXPECTED = {
    "a.png": ManifestRow("a.png", "007", "train", "positive", "Münster", mpp=0.25),
    "b.png": ManifestRow("b.png", "008", "test"),
}


def plan_of(path, files=("a.png", "b.png"), **choices):
    index = FileIndex(Source(Path("/in", name)) for name in files)
    return Planner(index, ["positive", "negative"], Choices(**choices)).plan([read_manifest_table(path)])


def read_manifest(path, *files, **choices):
    plan = plan_of(path, *files, **choices)
    plan.check()
    return {row.path.removeprefix("/in/") or row.file: replace(row, path="") for _, row in plan.merged_rows}


def read(tmp_path, content, *files, **choices):
    (tmp_path / "m.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_manifest(tmp_path / "m.csv", *files, **choices)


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
        ("name,case\nx.png,1\n", "no column named 'file'"),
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
        ("file,Diagnosis\na.png,Psoriasis\n", "line 2: The label 'Psoriasis' .* --label VALUE=ANSWER"),
        ("file,Clinical diagnosis,Final diagnosis\na.png,pos,neg\n", "'Clinical diagnosis' or 'Final diagnosis'"),
        ("file,Clinical diagnosis,Histology\na.png,positive,negative\n", "The label may be in 'Clinical diagnosis'"),
        ("file,Verdachtsdiagnose\na.png,positiv\n", "The label may be in 'Verdachtsdiagnose'"),
        ('file,case\na.png,7\nb.png,""""\n', "line 3: The case is a ditto mark"),
        ("file,Last name,First name\na.png,Aaa,Bbb\nb.png,”,”\n", "line 3: The case is a ditto mark"),
        ("file,case,lab\na.png,7,North\nb.png,8,dto.\n", "line 3: The lab is a ditto mark"),
        ("file,case,Fungi\na.png,1,positive\n", "The label may be in 'Fungi'"),
        ("file,Case ID,Patient ID\na.png,H1,7\nb.png,H2,7\n", "One 'Patient ID' has several values of 'Case ID'"),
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
    found = [(row.case, row.label) for row in read_manifest(tmp_path / "m.xlsx").values()]
    assert found == [("007", "positive"), ("007", "negative"), ("008", ""), ("2024-01-02", "")]


def test_a_table_may_have_one_column(tmp_path):
    assert list(read(tmp_path, "Nail study\nfile\na.png\nb.png\n")) == ["a.png", "b.png"]


@pytest.mark.parametrize(
    "header",
    [
        "File;Patient name;Diagnosis",
        "Dateiname;Patienten-Nr.;Diagnose",
        "WSI;subject_id;ground_truth",
        "Probe;Fallnummer;Befund",
        "Image;Surname;Histological diagnosis",
        "文件名;患者姓名;诊断",
        "slide_id;PID;Result",
    ],
)
def test_columns_are_known_by_the_titles_that_laboratories_give_them(tmp_path, header):
    rows = read(tmp_path, f"{header}\na;P1;positive\nB;P1;neg\n".replace("neg", "negative"))
    assert [(name, row.case, row.label) for name, row in rows.items()] == [
        ("a.png", "P1", "positive"),
        ("b.png", "P1", "negative"),
    ]


@pytest.mark.parametrize(
    "table",
    [
        "file,case\np1/IMG_0001.JPG,A\np2/IMG_0001.JPG,B\n",
        "file,case\nD:\\Fotos\\P1\\img_0001,A\n./p2/IMG_0001.JPG,B\n",
        "folder,file,case\np1,IMG_0001.JPG,A\np2,IMG_0001.JPG,B\n",
        "file,path,case\nIMG_0001.JPG,p1/IMG_0001.JPG,A\nIMG_0001.JPG,p2/IMG_0001.JPG,B\n",
    ],
)
def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path, table):
    rows = read(tmp_path, table, ["p1/IMG_0001.JPG", "p2/IMG_0001.JPG"])
    assert {name: row.case for name, row in rows.items()} == {"p1/IMG_0001.JPG": "A", "p2/IMG_0001.JPG": "B"}


def test_a_row_does_not_take_the_file_of_another_rows_folder(tmp_path):
    rows = read(tmp_path, "file,case\np2/a.png,B\np1/a.png,A\n", ["p1/a.png"])
    assert [(name, row.case) for name, row in rows.items()] == [("p2/a.png", "B"), ("p1/a.png", "A")]


@pytest.mark.parametrize("files", [["p1/a.png", "p2/a.png"], ["a.png", "a.ome.tif"]])
def test_a_name_that_fits_two_files_stops_the_import(tmp_path, files):
    with pytest.raises(CoverslipError, match=rf"line 2: a fits several files \({files[0]}, {files[1]}\)"):
        read(tmp_path, "file,case\na,7\n", files)


def test_a_number_in_another_column_is_not_taken_for_a_file(tmp_path):
    with pytest.raises(CoverslipError, match="no column named 'file'"):
        read(tmp_path, "No,case\n1,A\n2,B\n", ["1.png", "2.png"])


def test_a_further_column_is_open_only_if_it_plainly_identifies_nobody(tmp_path):
    header = "file,Patient ID,Age at diagnosis,Site,PCR,Thickness,Name,Date of birth,Remark,Фамилия,"
    row = read(tmp_path, f"{header}\na.png,7,61,toe,positive,1.5,Aaa,1.2.1960,ask Aaa,Ббб,x\n")["a.png"]
    assert (row.case, row.label) == ("7", "")
    assert row.details == {"Age at diagnosis": "61", "Site": "toe", "PCR": "positive", "Thickness": "1.5"}
    assert list(row.private_details) == ["Name", "Date of birth", "Remark", "Фамилия", "Column 11"]


def test_choices_overrule_columns_values_and_cells(tmp_path):
    table = "file,Case ID,Patient ID,Diagnosis,Age\na.png,H1,7,Tinea,61\nx.png,H2,7,Psoriasis,62\n"
    choices = {
        "columns": {"patient_id": "case", "Case ID": "keep", "Age": "skip"},
        "labels": {"tinea": "positive", "Psoriasis": "negative"},
        "cells": {"x.png:file": "b", "c.png:case": "8"},
    }
    assert list(read(tmp_path, table, ["a.png", "b.png", "c.png"], **choices).values()) == [
        ManifestRow("a.png", "7", label="positive", details={"Case ID": "H1"}),
        ManifestRow("b.png", "7", label="negative", details={"Case ID": "H2"}),
        ManifestRow("c.png", "8"),
    ]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"columns": {"Cas": "case"}}, "No table has a column named 'Cas'"),
        ({"columns": {"case": "patient"}}, "Choose one of: file"),
        ({"cells": {"z.png:case": "1"}}, "No row or file is named 'z.png'"),
    ],
)
def test_a_choice_that_would_do_nothing_is_refused(tmp_path, choices, message):
    with pytest.raises(CoverslipError, match=message):
        read(tmp_path, CLEAN, **choices)


@pytest.mark.parametrize("word", ["?", "???", "Unknown", "k.A."])
def test_patients_who_are_not_known_do_not_become_one_case(tmp_path, word):
    rows = read(tmp_path, f"file,case,PCR\na.png,{word},{word}\nb.png,{word},\n")
    assert [row.case for row in rows.values()] == ["", ""]
    assert rows["a.png"].details == {"PCR": word}


def test_all_spellings_of_a_value_have_one_meaning_which_the_last_choice_gives(tmp_path):
    (tmp_path / "m.csv").write_text("file,label\na.png,Tinea\nb.png,tinea.\n")
    assert plan_of(tmp_path / "m.csv").labels == {"Tinea": None}
    choices = Choices()
    for value, answer in (("Tinea", "positive"), ("tinea", "negative"), ("Tinea", "positive")):
        choices = choices.followed_by(Choices(labels={value: answer}))
    plan = plan_of(tmp_path / "m.csv", labels=choices.labels)
    assert plan.labels == {"Tinea": "positive"}
    assert [planned.row.label for planned in plan.rows] == ["positive", "positive"]


@pytest.mark.parametrize("title", ["Study ID", "Initials", "DOB"])
def test_an_identifier_that_slides_share_is_asked_about(tmp_path, title):
    table = f"Filename,{title},Age,Label\na.png,S1,61,\nb.png,S1,61,\nc.png,S2,40,\n"
    files = ["a.png", "b.png", "c.png"]
    with pytest.raises(CoverslipError, match=f"several slides have the same '{title}'"):
        read(tmp_path, table, files)
    assert [row.case for row in read(tmp_path, table, files, columns={title: "case"}).values()] == ["S1", "S1", "S2"]
    assert len(read(tmp_path, table, files, columns={title: "keep"})) == 3
