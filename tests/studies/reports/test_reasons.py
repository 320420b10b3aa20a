"""Why a case is not classifiable: from the reader's vote to the report and its downloads."""

import pytest

from coverslip_ops.erasure.eraser import erase
from studies.design.stages import close_study
from studies.reading.models import Vote
from studies.reading.voting import hand_in
from studies.reports.analysis_options import AnalysisOptions
from studies.reports.study_data import study_results
from studies.reports.vote_table_analysis import build_report
from tests.support.archives import archive_of, import_archive
from tests.support.studies import by_link, labelled_slides, opened, place_of, reading_of, refusal, rows_of, send, vote

REMARK = '=HYPERLINK("x") <b>torn</b>'


@pytest.fixture
def slides(project):
    return labelled_slides(project, "pnp")


@pytest.fixture
def study(project, slides):
    return opened(project, slides)


def say(study, name, slide, answer="not classifiable", arm="unaided", **why):
    reading = reading_of(study, name, arm)
    url = f"/api/readings/{reading.pk}/cases/{place_of(reading, slide)}/vote/"
    return send(by_link(study, name), "put", url, answer=answer, seconds=0, **why)


def test_a_reason_belongs_to_its_vote(study, slides):
    assert "takes a reason" in refusal(say(study, "A", slides[0], "positive", reason="focus"))
    assert "not a valid choice" in refusal(say(study, "A", slides[0], reason="bored"))
    say(study, "A", slides[0], reason="focus", remark="All of it")
    reading = reading_of(study, "A")
    client = by_link(study, "A")
    given = {"place": place_of(reading, slides[0]), "reason": "focus", "remark": "All of it"}
    assert client.get(f"/api/readings/{reading.pk}/").json()["reasons"] == [given]
    say(study, "A", slides[0], "positive")
    assert by_link(study, "A").get(f"/api/readings/{reading.pk}/").json()["reasons"] == []


@pytest.mark.long
def test_the_report_counts_final_reasons_and_the_files_keep_them_as_text(study, slides, admin, tmp_path):
    vote(study, "A", "???")
    vote(study, "B", "?n?")
    say(study, "A", slides[0], reason="staining")
    say(study, "A", slides[0], reason="focus")
    say(study, "A", slides[1], reason="focus")
    say(study, "B", slides[0], reason="focus", remark=REMARK)
    say(study, "B", slides[2], remark="Wrong organ")
    hand_in(reading=reading_of(study, "A"))
    close_study(study=study, by=None)
    url = f"/api/studies/{study.pk}/"
    counts = admin.get(f"{url}results/").json()["not_classifiable_reasons"]
    assert [(row["reason"], row["votes"], row["cases"], row["readers"]) for row in counts] == [
        ("Out of focus", 3, 2, 2),
        ("No reason given", 1, 1, 1),
        ("Only in the reader’s own words", 1, 1, 1),
    ]
    for page in (admin.get(f"/studies/{study.pk}/").text, admin.get(f"{url}report/").text):
        assert "<td>Out of focus</td><td>3</td><td>2</td><td>2</td>" in page
        assert "&lt;b&gt;torn" in page
    votes = admin.get(f"{url}votes/")
    assert [rows_of(votes)[1][name] for name in ("reader", "reason", "remark")] == ["B", "Out of focus", f"'{REMARK}"]
    assert [row["final"] for row in rows_of(admin.get(f"{url}history/")) if row["reason"] == "Poor staining"] == ["no"]

    (tmp_path / "votes.csv").write_bytes(votes.content)
    (tmp_path / "key.csv").write_bytes(admin.get(f"{url}key/").content)
    again = build_report(AnalysisOptions(votes=str(tmp_path / "votes.csv"), truth=str(tmp_path / "key.csv")))
    assert again.results.as_json() == study_results(study).as_json()


@pytest.mark.long
def test_a_reason_survives_an_archive_and_goes_with_its_case(project, study, slides, tmp_path):
    say(study, "A", slides[0], reason="artefact", remark=REMARK)
    copy = import_archive(archive_of(project, tmp_path / "a.zip"))
    say(study, "A", slides[1], remark=f"Like {slides[0].name}")
    erase(subject=slides[0].case, by=None)
    assert list(Vote.objects.filter(item__study__project=copy).values_list("reason", "remark")) == [
        ("artefact", REMARK)
    ]
    remark = Vote.objects.get(item__study=study).remark
    assert remark.startswith("Like ")
    assert slides[0].name not in remark
