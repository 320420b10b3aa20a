import cv2
import numpy as np
import pytest

from annotations.labels.answers import label_slide
from coverslip_ops.ingest.slide_import import start_slide_import
from tests.support.helpers import DARK, add_slide, draw, picture, save_png, train, work
from training.versions.promotion import promote


def tissue(dark=(), ground=(220, 185, 205), blur=0.6):
    """Synthetic grain, so that there is something to be in or out of focus."""
    grain = np.random.default_rng().normal(0, 14, (300, 400, 1))
    pixels = cv2.GaussianBlur(picture(400, 300, ground=ground) + grain, (0, 0), blur).clip(0, 255).astype(np.uint8)
    for x0, y0, x1, y1 in dark:
        pixels[y0:y1, x0:x1] = DARK
    return pixels


@pytest.fixture
def screen(project, cast, signed_in, tmp_path):
    for split in ("train", "validation"):
        slide = add_slide(project, split, tissue([(100, 100, 160, 130)]), split=split)
        draw(slide, cast.annotator, "tinea", (100, 100, 160, 130))
        draw(slide, cast.annotator, None, (0, 0, 400, 300))
        label_slide(slide=slide, answer="positive", by=cast.annotator)
    train(project)

    def arrive(**slides):
        paths = [str(save_png(tmp_path / f"{name}.png", pixels)) for name, pixels in slides.items()]
        if paths:
            start_slide_import(project=project, paths=paths, by=None)
        work()
        rows = signed_in(cast.annotator).get(f"/api/projects/{project.pk}/worklist/").json()["results"]
        return {row["slide_name"].removesuffix(".png"): row for row in rows}

    return arrive


def test_new_slides_are_ranked_and_a_doubtful_one_never_passes_as_negative(screen):
    rows = screen(
        clean=tissue(),
        blurred=tissue(blur=2.5),
        blue=tissue(ground=(150, 200, 235)),
        few=tissue([(50, 50, 80, 70)]),
        many=tissue([(50, 50, 120, 120), (200, 200, 260, 260)], blur=2.5),
    )
    assert [row["call"] for row in rows.values()] == ["positive"] * 2 + ["undetermined"] * 2 + ["negative"]
    assert [list(rows)[place] for place in (0, 1, 4)] == ["many", "few", "clean"]
    assert ["out of focus" in rows[name]["reason"] for name in ("many", "blurred", "blue")] == [True, True, False]
    assert "unlike those" in rows["blue"]["reason"]
    frame = rows["few"]["spots"][0]["frame"]
    assert (frame["x"] < 50 < 80 < frame["x"] + frame["side"], rows["few"]["spots"][0]["faint"]) == (True, False)
    assert [spot["faint"] for spot in rows["clean"]["spots"]] == [True] * 5


def test_her_answer_is_a_label_and_takes_the_slide_off_and_test_slides_are_never_on(project, screen, cast, signed_in):
    add_slide(project, "held", tissue(), split="test")
    rows = screen(new=tissue())
    assert list(rows) == ["new"]
    assert b"Overrule: positive" in signed_in(cast.annotator).get(f"/projects/{project.pk}/worklist/").content
    url = f"/api/slides/{rows['new']['slide']}/label/"
    signed_in(cast.annotator).put(url, {"answer": "positive"}, "application/json")
    label = project.slides.get(name="new.png").labels.get()
    assert (label.answer, label.assisted, screen()) == ("positive", True, {})


@pytest.mark.long
def test_labelling_doubtful_slides_does_not_make_the_next_ones_pass(project, screen, cast):
    blue, blurred = {"ground": (150, 200, 235)}, {"blur": 2.5}
    for name, looks, label in (("blue", blue, "positive"), ("blurred", blurred, "negative")):
        label_slide(slide=add_slide(project, name, tissue(**looks), split="train"), answer=label, by=cast.annotator)
    promote(version=train(project), by=cast.admin)
    assert {row["call"] for row in screen(a=tissue(**blue), b=tissue(**blurred)).values()} == {"undetermined"}
