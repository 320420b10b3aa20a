import csv
import io

import openpyxl
import pytest

from coverslip.errors import CoverslipError
from coverslip.stats.layout import Layout
from coverslip.stats.loading import load_study
from coverslip.stats.study import NOT_CLASSIFIABLE

LONG = """case,reader,answer
007,Müller,positive
007,Lee,negative
8,Müller,negative
8,Lee,negative
9,Müller,not classifiable
10,Lee,positive
"""
WIDE = "case,Müller,Lee\n007,positive,negative\n8,negative,negative\n9,not classifiable,\n10,,positive\n"
VOTES = sorted(map(tuple, list(csv.reader(io.StringIO(LONG)))[1:]))
GRADES = "case,a,b,c\n1,1,2,1\n2,2,2,4\n3,10,4,10\n4,4,4,2\n"


@pytest.fixture
def load(tmp_path):
    def write(name, content):
        if isinstance(content, openpyxl.Workbook):
            content.save(path := tmp_path / f"{name}.xlsx")
        else:
            (path := tmp_path / f"{name}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(votes, truth=None, scores=None, limit=1000, **layout):
        others = {name: write(name, each) for name, each in {"truth": truth, "scores": scores}.items() if each}
        study, run.notes = load_study(write("votes", votes), **others, layout=Layout(**layout), limit=limit)
        return study

    return run


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.active.append(["How to read this workbook"])
    for text in sheets:
        sheet = book.create_sheet()
        for row in csv.reader(io.StringIO(text)):
            sheet.append([float(cell) if cell.isdigit() and cell[0] != "0" else cell or None for cell in row])
    return book


@pytest.mark.parametrize(
    "content",
    [
        LONG,
        WIDE,
        workbook(LONG),
        workbook("Nail study\n\n" + WIDE),
        LONG.replace(",", ";").encode("cp1252"),
        WIDE.replace(",", "\t").encode("utf-16"),
        LONG.replace("\n", "\r\n").encode("utf-8-sig"),
        LONG.replace(",", " , "),
        "Nail study, 2026\n\n" + LONG.replace("\n", "\n,,\n\n"),
        LONG.replace("case,reader,answer", "Case ID,Rater,VOTE"),
        LONG.replace("10,Lee,positive", "10.0,LEE,Positive.").replace("not classifiable", "Unclassifiable"),
        LONG.replace("8,Müller,negative", "8,Mu\u0308ller,NEG"),
        LONG + "case,reader,answer\n10,Müller,\n9,Lee,NA\n",
        WIDE.replace(",\n", ",n/a\n").replace(",,", ",-,") + "Read in May\n",
        "\n".join(f"{line},{'notes' if line.startswith('case') else 'pale'}" for line in WIDE.splitlines()),
    ],
)
def test_votes_read_the_same_however_they_were_saved(load, content):
    study = load(content)
    assert sorted(vote[:3] for vote in study.votes) == VOTES
    assert study.cases == ["007", "8", "9", "10"]
    assert (study.question.answers, study.question.positive) == (["negative", "positive"], "positive")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"votes": LONG + "\n8,lee,positive\n"}, "line 9: a duplicate: reader Lee already voted on case 8 in line 5"),
        ({"votes": WIDE + "8,negative,\n"}, "line 6: a duplicate: reader Müller already voted on case 8 in line 3"),
        ({"votes": LONG + "9,Lee,maybe\n", "order": ["negative", "positive"]}, "line 8: 'maybe' is unknown"),
        ({"votes": workbook(LONG + "9,Lee,maybe"), "order": ["negative", "positive"]}, "line 8: 'maybe' is unknown"),
        ({"votes": LONG + "9,Lee,postive\n", "truth": "case,truth\n8,negative\n9,positive\n"}, "line 8: 'postive'"),
        (
            {"votes": LONG + "9,Lee,postive\n"},
            "line 8: 'postive' is unknown, and looks like a misspelling of 'positive'",
        ),
        ({"votes": LONG + "9,Lee,not clasifiable\n"}, "line 8: 'not clasifiable' is unknown"),
        ({"votes": "case,a,b\n1,yes,no\n2,yes,yse\n"}, "line 3: 'yse' is unknown"),
        ({"votes": "case,a,b\n1,ring,ring\n2,ring,ring\n3,ring,rinng\n"}, "line 4: 'rinng' is unknown"),
        ({"votes": "case,a,b,c\n1,low grade,low grade,low grade\n2,low grade,low grade,low-grade\n"}, "'low-grade' is"),
        ({"votes": LONG + "9,,positive\n"}, "line 8: the row names no reader"),
        ({"votes": LONG + ",Lee,positive\n"}, "line 8: the row names no case"),
        ({"votes": "case,reader,grade\n1,a,2\n"}, "no column named 'answer'"),
        ({"votes": "case,reader,answer\n"}, "no votes"),
        ({"votes": "case,a,A\n1,2,2\n"}, "two columns named 'a'"),
        ({"votes": "case,a,,b\n1,2,2,2\n"}, "line 2: a column without a reader's name"),
        ({"votes": "case,a,b,lab\n1,1,1,North\n2,2,2,North\n3,1,2,North\n"}, "is 'lab' a reader"),
        ({"votes": "case,reader,answer,patient\n1,a,2,p\n1,b,2,q\n"}, "line 3: case 1 has two patients"),
        ({"votes": "case,a,b\n1,mild,severe\n2,none,mild\n", "scale": "ordinal"}, "line 2: 'mild' is no number"),
        ({"votes": workbook(LONG, LONG)}, "could both be meant"),
        ({"votes": LONG, "limit": 5}, "limit of 5 votes"),
        ({"votes": "case,a,b\n1,1,2\n2,#DIV/0!,2\n"}, "line 3: #DIV/0! is a spreadsheet's error"),
        ({"votes": WIDE, "limit": 5}, "limit of 5 votes"),
        ({"votes": LONG, "groups": {"Kim": "beginner"}}, "no reader 'Kim'"),
        ({"votes": LONG, "truth": "case,truth\n8,tinea\n"}, "truth.csv, line 2: 'tinea' is unknown"),
        (
            {"votes": LONG, "truth": "case,truth\n8,1\n8,0\n"},
            "line 3: a duplicate: case 8 is also in truth.csv, line 2",
        ),
        ({"votes": LONG, "truth": "case,truth\n7,1\n"}, "names none of the cases"),
        ({"votes": "case,a,b\n1,0,2\n2,2,2\n", "truth": "case,truth\n1,1\n"}, "line 2: '1' is unknown"),
        ({"votes": LONG, "scores": "case,model,score\n8,m,high\n"}, "line 2: the score 'high' is not a number"),
        ({"votes": LONG, "scores": "case,model,score\n8,m,1\n8,M,0\n"}, "line 3: a duplicate: M already has case 8"),
        ({"votes": "case,a,b\n1,x,z\n", "scores": "case,model,score\n1,m,1\n"}, "which answer a high score stands for"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line_and_cause(load, files, message):
    with pytest.raises(CoverslipError, match=message):
        load(**files)


@pytest.mark.parametrize(
    "pair",
    [
        "grade 1,grade 2",
        "stage ii,stage iii",
        "typical,atypical",
        "type a,type b",
        "myelocyte,promyelocyte",
        "1,-1",
        "+,++",
        "cin1,cin2",
    ],
)
def test_a_rare_answer_that_is_merely_like_another_counts_with_a_note(load, pair):
    common, rare = pair.split(",")
    study = load(
        "case,a,b\n" + "".join(f"{at},{common},{common}\n" for at in range(40)) + f"x,other,other\ny,other,{rare}\n",
        meanings={"other": "answer"},
    )
    assert {*study.question.answers} == {common, rare, "other"}
    assert load.notes == [f"votes.csv, line 43: '{rare}' was given only once, and counts as an answer."]


def test_answers_that_are_listed_are_never_taken_for_misspellings(load):
    assert len(load(LONG + "9,Lee,postive\n", order=["negative", "postive", "positive"]).question.answers) == 3


def test_a_file_that_is_no_workbook_is_named(tmp_path):
    (tmp_path / "votes.xlsx").write_text(LONG)
    with pytest.raises(CoverslipError, match=r"votes\.xlsx is not a readable workbook"):
        load_study(tmp_path / "votes.xlsx")


def test_one_workbook_may_hold_truth_and_scores_on_sheets_of_their_own(load):
    book = workbook("case,truth\n8,negative\n", "case,score\n8,0.25\n")
    study = load(LONG, book, book)
    assert (study.truth, study.models[0].scores) == ({"8": "negative"}, {"8": 0.25})


def test_an_adjudicator_settles_ties_and_is_no_reader(load):
    study = load("case,a,b,c\n1,yes,no,yes\n2,no,no,\n", groups={"c": "Adjudicator"})
    assert (study.adjudicator, study.adjudications, len(study.readers), len(study.votes)) == ("c", {"1": "yes"}, 2, 4)


def test_a_table_at_the_limit_is_read(load):
    assert len(load(LONG, limit=6).votes) == 6


@pytest.mark.parametrize("suffix", [".csv", ".quoted.csv", ".xlsx"])
def test_too_many_votes_are_counted_before_any_row_is_read(tmp_path, suffix):
    rows = [["case", "a", "b"], ["", "no", "case"], *([str(case), "yes", "no"] for case in range(400))]
    (tmp_path / "votes.csv").write_text("\n".join(map(",".join, rows)))
    (tmp_path / "votes.quoted.csv").write_text((tmp_path / "votes.csv").read_text().replace("yes", '"yes, sure"'))
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "votes.xlsx")
    with pytest.raises(CoverslipError, match="limit of 600 votes"):
        load_study(tmp_path / f"votes{suffix}", limit=600)
    with pytest.raises(CoverslipError, match="line 2: the row names no case"):
        load_study(tmp_path / f"votes{suffix}", limit=802)


def test_readers_may_be_told_apart_by_brackets(load):
    assert len(load("case,Reader (1),Reader (2)\n1,1,0\n2,1,1\n").readers) == 2


def test_a_row_of_totals_is_no_case(load):
    assert len(load("case,a,b\n1,1,0\n2,1,1\nTotal,2,1\n").votes) == 4


def test_truth_and_scores_find_their_cases_and_answers_in_other_spellings(load):
    study = load(LONG, "Case;Truth\n007;1\n8.0;0\n9;\n77;1\n", "case;model;score\n007;U-Net;0,9\n8;u-net;25%\n")
    assert study.truth == {"007": "positive", "8": "negative"}
    assert [(each.name, each.scores, each.threshold) for each in study.models] == [
        ("U-Net", {"007": 0.9, "8": 0.25}, 0.5)
    ]
    assert "truth.csv: 1 case without votes: 77." in load.notes


def test_a_truth_of_one_is_the_stated_positive_answer(load):
    study = load("case,a,b\n1,naevus,melanoma\n2,naevus,naevus\n", "case,truth\n1,1\n2,0\n", positive="Melanoma")
    assert study.truth == {"1": "melanoma", "2": "naevus"}


def test_scores_that_are_no_probabilities_get_no_threshold_unless_it_is_given(load):
    scores = "case,model,score\n007,m,17\n8,m,0.2\n"
    assert load(LONG, scores=scores).models[0].threshold is None
    assert load(LONG, scores=scores, threshold=3).models[0].threshold == 3


def test_numbers_are_ordered_and_spaced_by_their_value(load):
    question = load(GRADES, scale="ordinal").question
    assert (question.answers, question.values) == (["1", "2", "4", "10"], [1, 2, 4, 10])


def test_grades_with_a_yes_or_no_truth_are_ratings(load):
    study = load(GRADES, "case,truth\n1,0\n3,1\n", scale="ordinal")
    assert study.question.rating
    assert study.truth == {"1": "negative", "3": "positive"}


def test_a_minus_is_an_answer_beside_a_plus(load):
    study = load("case,a,b\n1,'+,-\n2,-,?\n", not_classifiable=["?"])
    assert [vote.answer for vote in study.votes] == ["+", "-", "-", NOT_CLASSIFIABLE]
    assert study.question.positive == "+"


def test_optional_columns_give_patients_groups_times_and_the_second_arm(load):
    study = load(
        "case,reader,answer,patient,group,seconds,arm\n"
        "1,a,yes,P1,Experts,2.5,\n2,a,no,p1,,,unassisted\n1,b,no,P1,beginner,4,1\n1,a,no,P1,,1,Assisted\n"
    )
    assert study.patients == {"1": "p1", "2": "p1"}
    assert [(reader.name, reader.group) for reader in study.readers] == [("a", "expert"), ("b", "beginner")]
    assert [vote.seconds for vote in study.votes] == [2.5, None, 4]
    assert study.assisted == [("1", "a", "no", 1)]
