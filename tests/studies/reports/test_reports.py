import io
import json
import random
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile

from coverslip.stats.analysis import analyse
from coverslip.stats.study import Model, Question, Reader, Vote
from coverslip_site.cli.agreement import agreement
from studies.reports.report import Report
from tests.coverslip.stats.building import BINARY, by_case, study_of, votes_of
from tests.coverslip_site.routes.roles import MARKUP
from tests.support.helpers import work
from tests.support.simulated_studies import Population
from tests.support.vote_tables import panel, table_text

VOTES = "case,a,b,c\n" + "".join(f"{n},{n % 2},{n % 2},{int(n % 2 or n < 4)}\n" for n in range(12))
TRUTH = "case,truth\n" + "".join(f"{n},{n % 2}\n" for n in range(12))
SCORES = "case,model,score\n" + "".join(f"{n},net,{n % 2 / 2 + n / 40}\n" for n in range(12))
ONE_POSITIVE = study_of(dict.fromkeys("abc", "+---"), models=[Model("Version 1", by_case("+---"))])


def simulated(cases=74, readers=11, **population):
    generator, population = np.random.default_rng(1), Population(**population)
    return population.draw(generator, population.skills(generator, readers), cases)


def report_of(study):
    return Report(analyse(study))


@pytest.mark.parametrize(
    ("study", "sentence"),
    [
        (simulated(), r"This study cannot tell whether .* found \d+% .* may be up to [\d.]+ points lower, past the 5 "),
        (simulated(3000), r"The model is as good as the average expert, to within .* at most [0-4]\.\d points worse"),
        (simulated(600, model=(0.95, 0.7)), r"The model is worse .* its specificity is at least 1\d\.\d points lower"),
        (simulated(readers=1), r"This study cannot tell whether the model is as good as .*, because one reader"),
        (ONE_POSITIVE, r"This study cannot tell .*, because they could be compared on only one positive case"),
        (study_of({"a": "+-" * 6, "b": "++" + "+-" * 5}), r"The two readers gave the same answer to a case 92% of the"),
        (study_of({"a": "+-"}), r"Agreement is undefined, because only one reader voted"),
        (replace(simulated(), readers=[Reader("reader 1", simulated=True)]), r"With simulated readers, this study"),
    ],
)
def test_the_report_leads_with_one_plain_sentence(study, sentence):
    report = report_of(study)
    assert re.match(sentence, report.headline)
    assert ". " not in report.headline
    assert report.headline in report.fragment().partition("</p>")[0]


def test_a_study_without_a_verdict_says_what_follows_from_it():
    def top(study):
        return report_of(study).fragment().partition("<figure")[0]

    assert "not shown to be worse" in top(simulated())
    assert "not shown to be worse" not in top(simulated(600, model=(0.95, 0.7)))
    few = study_of({"a": "++++", "b": "+++-"}, models=[Model("Version 1", by_case("++++"))])
    assert "does show: the two readers gave the same answer to a case 75% of the time" in top(few)


@pytest.mark.parametrize(("first", "explained"), [("+", False), ("?", True)])
def test_a_share_that_is_no_whole_number_of_cases_is_explained(first, explained):
    truth, model = "+-" * 10, Model("Version 1", by_case("--" + "+-" * 9))
    study = study_of({"a": first + truth[1:], "b": truth[:-2] + "-+"}, truth=truth, models=[model])
    assert ("no whole numbers of cases" in report_of(study).fragment()) == explained


def test_what_limits_the_figures_is_said_before_them():
    study = study_of(
        {"a": "++-+", "b": "+--+", "c": "+?- "},
        truth="++-",
        readers=[Reader("a", flag="annotated 2 cases")],
        models=[Model("Version 3", by_case("++-"), left_out=["c0"])],
        patients={"c0": "p", "c1": "p"},
        adjudications={"c1": "+"},
        adjudicator="the head",
    )
    top = report_of(study).fragment().partition("<figure")[0]
    for caution in (
        "Flagged (†): a annotated 2 cases",
        "Version 3 learnt from or was tuned on 1 case",
        "Version 3 has no result for 1 case",
        "evenly split on 1 case; the head settled 1.",
        "truth is unknown for 1 case",
        "come from 3 patients",
    ):
        assert caution in top


def test_disputed_cases_come_first_and_link_to_the_viewer():
    report = report_of(study_of({"a": "+++", "b": "+++", "c": "++-", "d": "+--"}))
    page = report.fragment(case_url=lambda case: f"/view/{case}/", figure_url=lambda name: f"/figures/{name}.svg")
    assert re.findall(r'<td><a href="/view/(\w+)/">', page) == ["c2", "c1"]
    assert all(f'href="/figures/{name}.svg"' in page for name in report.figures)
    assert "/view/" not in report.svg("votes")


def test_each_reader_is_a_point_at_her_place_on_the_roc_figure():
    svg = ElementTree.fromstring(report_of(study_of({"a": "++++----", "b": "++--++--"}, truth="++++----")).svg("roc"))
    places = {
        each[0].text[0]: each.get("d").partition("m")[0] for each in svg if each.tag.endswith("path") and len(each)
    }
    assert places == {"a": "M58.0 14.0", "b": "M279.0 187.0"}


def test_names_stay_text_and_nothing_breaks_the_content_security_policy():
    study, name = simulated(20, 3), f'"{MARKUP}\x01'
    votes = [Vote(vote.case + name, vote.reader + name, vote.answer + name, 3) for vote in study.votes]
    scores = {case + name: score for case, score in study.models[0].scores.items()}
    report = report_of(
        replace(
            study,
            title=name,
            question=Question([each + name for each in study.question.answers], "binary", f"positive{name}", text=name),
            votes=votes,
            assisted=votes,
            truth={},
            readers=[Reader(f"reader 1{name}", name, flag=name)],
            models=[Model(name, {}, scores, 0.5)],
        )
    )
    assert report.figures == ["roc", "accuracy", "saved-time", "kappa", "margin", "votes"]
    page = report.fragment(case_url=lambda case: f"/{case}")
    assert not re.search(r"<img|<style|<script| style=", page)
    assert "<img" not in report.document()
    for figure in report.figures:
        assert not any(each.tag.endswith("img") for each in ElementTree.fromstring(report.svg(figure)).iter())


def test_the_file_needs_no_other():
    document = report_of(simulated()).document()
    assert ".report" in document.partition("</style>")[0]
    assert set(re.findall(r'(?:href|src)="(\w*)', document)) == {"data"}
    assert not re.search(r"url\(|@import", document)


def test_the_report_of_many_cases_and_readers_stays_small():
    assert len(report_of(simulated(1500, 60)).fragment()) < 2_000_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_no_study_is_too_thin_for_a_report(seed):
    chance = random.Random(seed)
    question = chance.choice([BINARY, BINARY, Question("-+0"), Question("-0+", "ordinal", "0"), Question("-")])
    cases, marks = chance.choice([0, 1, 2, 5, 12]), chance.choice([question.answers, "-", question.answers + "? "])

    def answers(choices=marks):
        return "".join(chance.choices(choices, k=cases))

    readers = "abcd"[: chance.randint(0, 4)]
    scores = {case: chance.choice([0, chance.random()]) for case in by_case(answers())}
    study = study_of(
        {name: answers() for name in readers},
        question,
        chance.choice(["", answers(marks.replace("?", ""))]),
        readers=[Reader(name, chance.choice(["expert", "expert", "beginner"])) for name in readers],
        models=[Model("m", by_case(answers()), scores)][: chance.randint(0, 1)],
        patients=chance.choice([{}, by_case(answers("pq"))]),
        assisted=chance.choice([[], votes_of({name: answers() for name in readers}, seconds=2)]),
        consensus=chance.choice([None, "dawid-skene"]),
        prevalence=chance.choice([None, 0.1]),
    )
    report = report_of(study)
    json.dumps(report.results.as_json(), allow_nan=False)
    assert not re.search(r"\b(nan|inf|None)\b", report.fragment() + report.text())


@pytest.fixture
def run(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("coverslip_site.cli.base.interrupt_on_signals", lambda: None)
    for name, text in {"votes": VOTES, "truth": TRUTH, "scores": SCORES}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return lambda arguments: CliRunner().invoke(agreement, arguments.split())


def test_the_command_prints_the_fields_that_scripts_rely_on(run, tmp_path):
    found = json.loads(
        run("votes.csv --truth truth.csv --scores scores.csv --report out/r.html --figures out --json").stdout
    )
    assert found["percent_agreement"]["estimate"] == pytest.approx(1 - 2 / 12 * 2 / 3)
    for figure in (
        *(found[name] for name in ("fleiss_kappa", "krippendorff_alpha", "gwet_ac1")),
        *found["cohen_kappa"],
    ):
        assert figure["low"] < figure["estimate"] <= figure["high"]
    assert [(pair["a"], pair["b"]) for pair in found["cohen_kappa"]] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert found["consensus"] == {str(n): str(n % 2) for n in range(12)}
    assert [reader["against"]["truth"]["specificity"]["hits"] for reader in found["readers"]] == [6, 6, 4]
    assert [(model["name"], model["auc"]["estimate"]) for model in found["models"]] == [("net", 1)]
    assert [(column["name"], column["role"]) for column in found["table"]["columns"]] == [
        *((name, "reader") for name in "abc"),
        ("case", "case"),
    ]
    assert [(answer["name"], answer["votes"]) for answer in found["table"]["answers"]] == [("0", 16), ("1", 20)]
    assert "Taken as 3 readers: a, b, c." in (tmp_path / "out" / "r.html").read_text()
    assert found["summary"] in (tmp_path / "out" / "r.html").read_text()
    assert (tmp_path / "out" / "roc.svg").is_file()


def test_the_command_speaks_plainly_and_follows_its_options(run):
    said = run(
        "votes.csv --truth truth.csv --scores scores.csv --margin 0.6 --threshold 0.4 --groups c=beginner"
    ).stdout
    assert said.startswith("The model is as good as the average expert, to within the 60 points allowed")
    assert "Group: beginner" in said
    assert "Taken as 3 readers: a, b, c.\nAnswers found: 0 (16 votes), 1 (20 votes)." in said


def test_the_command_asks_and_takes_the_answer_that_it_names(run, tmp_path):
    _, readers = panel()
    (tmp_path / "clean.csv").write_text(table_text(readers | {"r3": ["", *readers["r3"][1:]]}))
    untidy = readers | {"r3": ["None", *readers["r3"][1:]], "Sum": sum(readers.values())}
    (tmp_path / "untidy.csv").write_text(table_text(untidy))
    asked = run("untidy.csv")
    assert (asked.exit_code, asked.stdout) == (1, "")
    options = re.findall(r"--\w+ \S+=\w+", asked.stderr)
    assert options == ["--roles Sum=ignore", "--meanings None=missing"]
    answered = json.loads(run(f"untidy.csv {' '.join(options)} --json").stdout)
    assert answered["fleiss_kappa"] == json.loads(run("clean.csv --json").stdout)["fleiss_kappa"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone.csv", "gone.csv: No such file or directory."),
        ("votes.csv --order 0,2", "votes.csv, line 2: '1' is unknown."),
        ("votes.csv --report votes.csv", "The report would replace the table votes.csv."),
        ("votes.csv --report votes.csv/report.html", "votes.csv/report.html cannot be written"),
        ("votes.csv --reference truth", "That needs the truth"),
    ],
)
def test_the_command_fails_with_one_clear_line(run, tmp_path, arguments, message):
    done = run(arguments)
    assert (done.exit_code, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert (tmp_path / "votes.csv").read_text() == VOTES


def test_the_limit_on_votes_is_a_setting(run, settings):
    settings.MAX_VOTES = 35
    assert "over the limit of 35 votes" in run("votes.csv").stderr


def test_the_api_gives_what_the_command_gives(run, project, cast, signed_in, home):
    client, tables = signed_in(cast.admin), {"votes": VOTES, "truth": TRUTH, "scores": SCORES}
    files = {name: SimpleUploadedFile(f"{name}.csv", text.encode()) for name, text in tables.items()}
    form = {"margin": "0.1", "threshold": "", "consensus": "", "order": "", "flagged": "a", **files}
    job = client.post(f"/api/projects/{project.pk}/vote-tables/", form).json()
    work()
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"/api/jobs/{job['id']}/download/").getvalue()))
    expected = json.loads(run("votes.csv --truth truth.csv --scores scores.csv --margin 0.1 --flagged a --json").stdout)
    assert expected.pop("summary") in archive.read("report.html").decode()
    assert json.loads(archive.read("results.json")) | {"notes": expected["notes"]} == expected
    assert "kappa.svg" in archive.namelist()
    assert not list((home / "uploads").iterdir())
