"""What is worked out from a project's shapes and labels stays right when they change meanwhile."""

from coverslip.projects.classes import update_class
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train, work
from training.gallery.image_source import ImageSource
from training.measurements import count_cache
from training.predictions import runner
from training.predictions.models import Prediction

BOX = (10, 10, 30, 30)


def test_a_slow_census_does_not_replace_a_later_one(project, cast, monkeypatch):
    slide, count = annotated_slide(project, cast.annotator, "taught"), count_cache.distinct_marks

    def overtaken(*arguments):
        monkeypatch.undo()
        draw(slide, cast.annotator, "serum", BOX)
        count_cache.refresh_object_counts(project, project.slides.all())
        return count(*arguments)

    monkeypatch.setattr(count_cache, "distinct_marks", overtaken)
    count_cache.refresh_object_counts(project, project.slides.all())
    assert sum(slide.object_counts.marked.values()) == 2


def test_a_call_without_probabilities_claims_no_sureness(project, cast):
    slide = annotated_slide(project, cast.annotator, "taught", "train")
    train(project)
    work()
    (item,) = ImageSource(project, cast.annotator).items([f"slide-{slide.pk}"])
    assert (item.guess, item.sureness) == ("positive", None)


def test_an_overtaken_prediction_leaves_the_queue_to_the_newer_one(project, cast, monkeypatch):
    annotated_slide(project, cast.annotator, "taught", "train")
    slide, first = add_slide(project, "new", picture(400, 300, [BOX]), split="train"), train(project)
    later = project.versions.create(number=2, card=first.card, evaluation=first.evaluation)

    def overtaken(prediction):
        Prediction.objects.create(slide=prediction.slide, version=later, scale=1, levels=1, regions=1)
        return {}

    monkeypatch.setattr(runner, "classify_shapes", overtaken)
    work()
    assert (slide.predictions.get(version=first).call, slide.review_items.count()) == ("positive", 0)


def test_an_object_in_two_peoples_imported_files_counts_once(project, cast):
    slide = add_slide(project, "twice", picture(99, 99))
    for source in (1, 2):
        shape = draw(slide, cast.admin, "tinea", BOX).shape
        shape.source = source
        shape.save()
    count_cache.refresh_object_counts(project, project.slides.all())
    assert sum(slide.object_counts.marked.values()) == 1


def test_workers_catch_up_with_new_slides_edits_and_targets(project, cast):
    slide, serum = annotated_slide(project, cast.annotator, "taught"), project.classes.get(name="serum")
    for change in (
        lambda: None,
        lambda: draw(slide, cast.annotator, "serum", BOX),
        lambda: update_class(shape_class=serum, by=None, is_target=True),
    ):
        change()
        assert count_cache._outdated_project_ids() == {project.pk}
        count_cache.refresh_outdated_counts()
        assert count_cache._outdated_project_ids() == set()
