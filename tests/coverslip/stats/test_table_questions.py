"""Whatever is no reader or no answer stops the analysis with a question, and true readers do not."""

import re
import shlex

import numpy as np
import pytest

from coverslip.errors import CoverslipError
from coverslip.stats.layout import Layout
from coverslip.stats.loading import StudyLoader, Tables
from coverslip.stats.study import NOT_CLASSIFIABLE
from tests.support.vote_tables import panel, table_text

TRUTH, READERS = panel()
SUM = sum(READERS.values())
MAJORITY = (SUM > 1).astype(int)
RANDOM = np.random.default_rng(0).random(40)
WORDS = {name: np.array(["naevus", "melanoma"])[votes] for name, votes in READERS.items()}
GRADES = {name: np.clip(np.arange(40) % 4 + votes + np.roll(votes, 3), 1, 5) for name, votes in READERS.items()}
PERCENTS = {name: (RANDOM * 80).astype(int) + 7 * votes + int(name[1]) for name, votes in READERS.items()}
TWO = {name: READERS[name] for name in ("r1", "r2")}
AGREED = TWO["r1"] == TWO["r2"]


@pytest.fixture
def read(tmp_path):
    def run(columns, long=False, **layout):
        path = tmp_path / "votes.csv"
        path.write_text(columns if isinstance(columns, str) else table_text(columns, long))
        return StudyLoader(Tables(path), Layout(**layout))

    return run


def doubted(loader):
    return [entry.name for entry in (*loader.contents.columns, *loader.contents.answers) if entry.doubt]


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(
    ("readers", "values", "reason"),
    [
        (READERS, SUM, "the sum|such as '[23]'"),
        (READERS, MAJORITY, "the majority of the others on every case"),
        (READERS, (SUM / 3).round(2), "the mean|such as '0"),
        (READERS, (SUM > 0).astype(int), "the highest"),
        (READERS, (SUM == 3).astype(int), "the lowest"),
        (READERS, SUM % 3 == 0, "such as|agree"),
        (READERS, (SUM % 3 == 0).astype(int), "whether the others agree"),
        (READERS, RANDOM.round(3), "such as '0"),
        (READERS, np.clip(RANDOM * 3 - 1, 0, 1).round(2), "such as '0"),
        (READERS, np.arange(40), "such as '2'"),
        (READERS, [f"2026-03-{day % 28 + 1:02}" for day in range(40)], "such as '2026"),
        (READERS, ["blurred", "", "", "folded", "pale"] * 8, "such as 'blurred'"),
        (READERS, ["yes", "yes", "no", "no"] * 10, "such as 'yes'"),
        (WORDS, SUM, "such as"),
        (WORDS, np.array(["naevus", "melanoma"])[MAJORITY], "the majority"),
        (GRADES, np.median(list(GRADES.values()), axis=0), "the majority|the median"),
        (GRADES, np.mean(list(GRADES.values()), axis=0).round(), "the (rounded mean|median|majority)"),
        (PERCENTS, np.mean(list(PERCENTS.values()), axis=0).round(1), "the mean|such as"),
        (PERCENTS, np.arange(1, 41), "numbers the rows|such as"),
        (TWO, np.where(AGREED, TWO["r1"], TRUTH), "the majority"),
        (TWO, np.where(AGREED, TWO["r1"].astype(str), ""), "the majority"),
        (TWO, TWO["r1"] + TWO["r2"], "the sum"),
    ],
)
def test_a_column_that_is_no_reader_is_known_by_its_values(read, readers, values, reason, long):
    loader = read(readers | {"r9": values}, long)
    assert doubted(loader) == ["r9"]
    with pytest.raises(CoverslipError, match=f"is 'r9' a reader.*({reason}).* --roles r9=ignore"):
        loader.study()
    assert read(readers | {"r9": values}, long, roles={"R9": "ignore"}).study() == read(readers, long).study()


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("name", ["Model", "AI_v2", "ModelPrediction", "Consensus", "PCR result", "Final diagnosis"])
def test_a_column_that_looks_like_a_reader_is_known_by_its_name(read, name, long):
    assert doubted(read(READERS | {name: panel(seed=4)[0]}, long)) == [name]


def test_several_such_columns_are_asked_about_at_once_wherever_they_stand(read):
    columns = {"v": np.arange(40), **READERS, "w": MAJORITY, "x": SUM, "y": (SUM / 3).round(2), "z": RANDOM}
    assert doubted(read(columns)) == list("vwxyz")
    assert doubted(read({"first": MAJORITY, **READERS})) == ["first"]
    assert doubted(read({**READERS, "y": SUM, "z": SUM})) == ["y", "z"]


def test_a_consensus_that_was_typed_with_a_slip_is_asked_about(read):
    _, readers = panel(200)
    consensus = (sum(readers.values()) > 1).astype(int)
    consensus[5] ^= 1
    assert "on almost every case" in read(readers | {"r4": consensus}).contents.question()


def test_little_disagreement_gives_a_note_unless_the_name_stands_out_too(read):
    readers = {"a": "10110010", "b": "11100110", "c": "10100111"}
    assert doubted(read(readers | {"Panel": "10100110"})) == ["Panel"]
    loader = read(readers | {"d": "10100110"})
    assert len(loader.study().readers) == 4
    assert "'d' gives the majority of the others on every case" in loader.notes[0]


@pytest.mark.parametrize(
    "columns",
    [
        READERS | {"careless": (RANDOM > 0.5).astype(int)},
        READERS | {"never": [0] * 40},
        READERS | {"contrary": 1 - READERS["r1"]},
        READERS | {"in words": np.array(["no", "yes"])[panel(readers=4)[1]["r4"]]},
        READERS | {"left early": [*MAJORITY[:15], *[""] * 25]},
        READERS | {"Dr. Gold": panel(readers=4)[1]["r4"]},
        dict.fromkeys("abcd", TRUTH),
        {f"Score {name}": votes for name, votes in READERS.items()},
        {f"model {name}": votes for name, votes in READERS.items()},
        panel(accuracy=[0.5, 0.97, 0.97])[1],
        PERCENTS,
        GRADES,
        GRADES | {"r4": ["2a", *np.roll(GRADES["r1"], 4)[1:]]},
    ],
)
def test_true_readers_are_not_asked_about(read, columns):
    assert len(read(columns).study().readers) == len(columns)


def test_a_column_may_be_a_reader_the_truth_a_model_or_the_patient(read):
    extra = {"Consensus": MAJORITY, "PCR": TRUTH, "AI": TRUTH, "Net": RANDOM, "Person": np.arange(40) // 2}
    roles = {"Consensus": "reader", "PCR": "truth", "AI": "model", "Net": "model", "Person": "patient"}
    for long in (False, True):
        study = read(READERS | extra, long, roles=roles).study()
        assert [reader.name for reader in study.readers] == ["Consensus", "r1", "r2", "r3"]
        assert study.question.answers == ["0", "1"]
        assert list(study.truth.values()) == list(study.models[0].answers.values()) == list(map(str, TRUTH))
        assert list(study.models[1].scores.values()) == pytest.approx(RANDOM)
        assert len(set(study.patients.values())) == 20


@pytest.mark.parametrize("long", [False, True])
def test_ground_truth_is_the_truth(read, long):
    study = read(READERS | {"Ground truth": MAJORITY}, long).study()
    assert study.votes == read(READERS, long).study().votes
    assert list(study.truth.values()) == list(map(str, MAJORITY))


def test_everything_in_the_table_is_named(read):
    loader = read("case,reader,answer,session,truth\n1,Ann,yes,1,yes\n1,Ben,NA,1,yes\n2,Ben,no,2,no\n")
    assert loader.contents.sentences(10) == [
        "Taken as 2 readers: Ann, Ben.",
        "Answers found: NA (1 vote, counted as missing), no (1 vote), yes (1 vote).",
        "The truth: truth.",
        "Left out: session.",
    ]


def with_answer(readers, word):
    return readers | {"r3": [word if case % 5 == 0 else vote for case, vote in enumerate(readers["r3"])]}


@pytest.mark.parametrize(
    ("readers", "word"),
    [
        (GRADES, "None"),
        (GRADES, "tissue lost"),
        (GRADES, "99"),
        (GRADES, "about 2"),
        (GRADES, "2-3"),
        (WORDS, "None"),
        (WORDS, "unsure"),
        (WORDS, "?"),
        (WORDS, "Don't know"),
        (READERS, "hmm, hard"),
        ({name: np.array(["no", "yes"])[votes] for name, votes in READERS.items()}, "ask Ben"),
    ],
)
def test_a_cell_that_may_be_no_answer_is_asked_about_and_means_what_she_says(read, readers, word):
    columns = with_answer(readers, word)
    with pytest.raises(CoverslipError, match=f"line 2: '{re.escape(word)}' .* --meanings") as question:
        read(columns).study()
    assert (
        shlex.split(str(question.value).partition("--meanings")[2].partition(" if ")[0])[0].strip('"')
        == f"{word}=missing"
    )
    usual = str(readers["r1"][0])
    for meaning, same_as in {"missing": "", NOT_CLASSIFIABLE: NOT_CLASSIFIABLE, usual: usual}.items():
        assert read(columns, meanings={word: meaning}).study() == read(with_answer(readers, same_as)).study()
    assert word in read(columns, meanings={word: "answer"}).study().question.answers


def test_none_is_an_answer_below_mild_or_where_it_is_listed(read):
    assert len(read("case,a,b\n1,none,mild\n2,severe,mild\n").study().question.answers) == 3
    assert len(read("case,a,b\n1,none,1\n2,2,1\n", order=["none", "1", "2"]).study().question.answers) == 3


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"r7": "ignore"}, "no column or reader 'r7'"),
        ({"r1": "boss"}, "'boss' is no role"),
        ({"r1": "truth", "r2": "truth"}, "which of 'r1' and 'r2' is the truth"),
        (dict.fromkeys(READERS, "ignore"), "a column for each reader"),
    ],
)
def test_roles_that_cannot_hold_are_refused(read, roles, message):
    with pytest.raises(CoverslipError, match=message):
        read(READERS, roles=roles).study()
