"""A study that shows all slides of a patient. Whatever holds for the one slide of other studies holds for each."""

import io

import numpy as np
import pytest
from PIL import Image

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Exposure, Slide
from coverslip_ops.catalog.corrections import correct_slides
from coverslip_ops.erasure.eraser import erase
from studies.design.candidates import Candidates
from studies.design.cases import add_sample, require_unused_by_studies
from studies.design.checklist import check_draft
from studies.design.drafts import update_study
from studies.design.model_answers import FoldGuess, _guesses_for_cases
from studies.design.stages import close_study, open_study, predict_cases
from studies.reading.models import Vote
from studies.reading.voting import hand_in
from tests.support.helpers import work
from tests.support.studies import by_link, draft, labelled_slide, opened, place_of, reading_of, rows_of, trained, vote
from training.predictions.models import PinnedPrediction


@pytest.fixture
def slides(project):
    """Only Ann's second slide is positive, and has a dark box. Bob's are negative."""
    return [
        labelled_slide(project, "ann-1", "negative", case="Ann", stain="H&E"),
        labelled_slide(project, "ann-2", "positive", case="Ann", stain="PAS"),
        labelled_slide(project, "bob-1", "negative", case="Bob", stain="H&E"),
        labelled_slide(project, "bob-2", "negative", case="Bob", stain="PAS"),
    ]


def has_box(answer):
    return np.asarray(Image.open(io.BytesIO(answer.content)).convert("L"))[115, 130] < 90


def test_a_patient_is_one_candidate_with_the_label_of_her_case(project, cast, slides):
    labelled_slide(project, "cy-1", "negative", case="Cy")
    labelled_slide(project, "cy-2", "", case="Cy")
    study = draft(project, whole_cases=True)
    assert study.question == "Is there tinea in this case?"
    assert [(row.slide, row.truth) for row in Candidates(study, cast.admin)][:2] == [
        (slides[0], "positive"),
        (slides[2], "negative"),
    ]
    assert [row.truth for row in Candidates(study, cast.admin, q="cy-2")] == [""]
    positive = Candidates(study, cast.admin, name="positive")
    assert (len(positive), positive[:5][0].slide) == (1, slides[0])
    add_sample(study=study, count=2, balance="label", by=cast.admin)
    assert len(Candidates(study, cast.admin)) == 1
    with pytest.raises(CoverslipError, match="Remove them first"):
        update_study(study=study, by=None, whole_cases=False)
    assert "would be read twice" in check_draft(draft(project, slides, whole_cases=True)).problems[0]


def test_a_reader_gets_the_slides_that_the_case_had_at_opening_and_no_names(project, cast, slides):
    label_slide(slide=slides[1], answer="positive", by=cast.annotator)
    study = opened(project, slides[::2], ["A", cast.annotator], whole_cases=True)
    assert study.readers.last().flags == ["annotated or labelled a slide of 1 case"]
    correct_slides(slides=[slides[1]], row=ManifestRow(case="Dee", stain="Grocott"), by=cast.admin)
    for case in ("Ann", "Dee"):
        later = labelled_slide(project, f"later {case}", "positive", case="Eve")
        correct_slides(slides=[later], row=ManifestRow(case=case), by=cast.admin)
    assert not visible(cast.annotator, Slide).exists()

    reading = reading_of(study, "A")
    client = by_link(study, "A")
    url = f"/api/readings/{reading.pk}/cases/{place_of(reading, slides[0])}/"
    for address, is_dark in ((url, False), (f"{url}slides/0/", False), (f"{url}slides/1/", True)):
        shown = client.get(address)
        assert (shown.json()["stains"], "ann-" in shown.text or "Ann" in shown.text) == (["H&E", "PAS"], False)
        assert has_box(client.get(f"{address}tiles/0/0/0/")) == has_box(client.get(f"{address}picture/")) == is_dark
    assert client.get(f"{url}slides/2/tiles/0/0/0/").status_code == 404
    with pytest.raises(CoverslipError, match="is in the study"):
        require_unused_by_studies(slides[1])
    close_study(study=study, by=None)
    assert client.get(f"{url}slides/1/tiles/0/0/0/").status_code == 404


@pytest.mark.long
def test_the_model_answers_for_the_case_and_helps_on_each_slide(project, cast, slides, admin, signed_in):
    project.slides.update(stain="PAS")
    version = trained(project, cast.annotator)
    slides[1].predictions.all().delete()
    study = draft(project, slides[::2], [cast.reader, "B"], whole_cases=True, second_arm=True, washout_days=0)
    assert check_draft(study).unpredicted == 1
    predict_cases(study=study)
    work()
    update_study(study=study, by=None, name="Whole")
    assert PinnedPrediction.objects.filter(version=version).count() == 4
    version.predictions.filter(slide=slides[2]).update(call="negative")
    version.predictions.filter(slide=slides[3]).update(call="undetermined", score=None)
    assert "cannot judge 1 slide" in " ".join(check_draft(study).warnings)
    open_study(study=study, by=None)
    ann, bob = study.items.all()
    assert (ann.truth, ann.model_answer, bob.model_answer) == ("positive", "positive", "not classifiable")
    assert ann.model_score == slides[1].predictions.get().score > 0

    vote(study, cast.reader, "pn")
    hand_in(reading=reading_of(study, cast.reader))
    second = reading_of(study, cast.reader, "assisted")
    url = f"/api/readings/{second.pk}/cases/{place_of(second, slides[0])}/"
    client = signed_in(cast.reader)
    assert client.get(url).json()["model"] == {"answer": "positive", "findings": [], "counts": [0, 1]}
    assert {exposure.slide for exposure in Exposure.objects.filter(user=cast.reader)} == set(slides[:2])
    assert len(client.get(f"{url}slides/1/").json()["model"]["findings"]) == 1

    close_study(study=study, by=None)
    assert "all slides of one patient (2 a case, 4 in all)" in admin.get(f"/api/studies/{study.pk}/report/").text
    assert rows_of(admin.get(f"/api/studies/{study.pk}/key/"))[0]["slide"] == "ann-1.png; ann-2.png"
    assert "ann-2.png" in admin.get(f"/studies/{study.pk}/cases/").text
    assert Exposure.objects.filter(user=cast.admin, slide__in=slides).count() == 4


def test_folds_answer_for_a_case_only_if_they_have_guessed_all_its_slides(project, slides):
    sources = [f"slide-{slide.pk}" for slide in slides]
    negative = FoldGuess("negative", {"positive": 0.1})
    positive = FoldGuess("positive", {"positive": 0.8})
    guesses = dict(zip(sources, [negative, positive, negative], strict=False))
    assert _guesses_for_cases(draft(project, whole_cases=True), guesses) == dict.fromkeys(sources[:2], positive)


def test_erasing_any_slide_that_readers_saw_takes_the_case_and_its_votes(project, cast, slides):
    study = opened(project, slides[::2], whole_cases=True)
    vote(study, "A", "pn")
    correct_slides(slides=[slides[1]], row=ManifestRow(case="Dee"), by=cast.admin)
    erase(subject=project.cases.get(name="Dee"), by=None)
    study.refresh_from_db()
    assert (study.erased_cases, study.items.get().slide, Vote.objects.get().answer) == (1, slides[2], "negative")
    assert reading_of(study, "A").total == 1
