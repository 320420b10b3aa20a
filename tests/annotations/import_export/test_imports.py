"""An import as one thing: previewed, written unseen, published at once, and undone."""

import io
import json
import zipfile
from datetime import timedelta

import pytest
import shapely
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from annotations.import_export import staging
from annotations.import_export import undo as undoing
from annotations.import_export.importer import start_annotation_import
from annotations.import_export.models import AnnotationImport
from annotations.import_export.undo import start_import_undo
from annotations.labels.answers import label_shape
from annotations.shapes.editing import save_shape
from annotations.shapes.models import Revision, Shape
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.queue import cancel, retry
from coverslip.jobs.recovery import recover_stale_jobs
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from coverslip_ops.erasure.eraser import erase
from tests.support.annotation_files import areas, bring_in, feature, write
from tests.support.helpers import add_slide, draw, named, picture, work
from training.methods.sameness import once_each
from training.rounds.snapshots import build_dataset, take_snapshot


@pytest.fixture
def five(slide, tmp_path, monkeypatch):
    """A file that takes three transactions."""
    monkeypatch.setattr(staging, "SHAPES_IN_A_TRANSACTION", 2)
    monkeypatch.setattr(undoing, "SHAPES_IN_A_TRANSACTION", 2)
    return write(tmp_path / "first.geojson", *(feature("tinea", shapely.box(0, 0, n, n)) for n in range(1, 6)))


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something once, between an import's first transaction and its second."""

    def arrange(action):
        write_some = staging.StagedImport._write

        def write_then_act(*arguments):
            write_some(*arguments)
            monkeypatch.setattr(staging.StagedImport, "_write", write_some)
            assert not connection.in_atomic_block
            action()

        monkeypatch.setattr(staging.StagedImport, "_write", write_then_act)

    return arrange


def undo(result):
    return wait_for(start_import_undo(batch=AnnotationImport.objects.get(pk=result["import"]), by=None)).result


def test_others_draw_during_an_import_and_then_get_all_of_it(project, slide, five, cast, signed_in, meanwhile):
    client, seen = signed_in(cast.annotator), []

    def changes(after):
        return client.get(f"/api/slides/{slide.pk}/shapes/?after={after}").json()["results"]

    meanwhile(lambda: (draw(slide, cast.annotator, "serum", (50, 50, 60, 60)), seen.extend(changes(0))))
    bring_in(project, five)
    assert [each["origin"] for each in seen] == ["drawn"]
    assert [each["sequence"] for each in changes(seen[0]["sequence"])] == [2, 3, 4, 5, 6]
    assert draw(slide, cast.annotator, "serum", (70, 70, 80, 80)).sequence == 7


def test_a_cancelled_import_leaves_nothing_and_can_be_tried_again(project, slide, five, meanwhile):
    job = start_annotation_import(project=project, paths=[str(five)], by=None)
    meanwhile(lambda: cancel(job=job, by=None))
    work()
    assert (Shape.objects.count(), Revision.objects.count()) == (0, 0)
    retry(job=job, by=None)
    assert wait_for(job).result["shapes"] == 5


def test_what_a_killed_worker_has_written_is_never_seen_nor_doubled(project, slide, five, meanwhile):
    def die():
        raise SystemExit

    job = start_annotation_import(project=project, paths=[str(five)], by=None)
    meanwhile(die)
    with pytest.raises(SystemExit):
        work()
    assert (Shape.objects.count(), areas(slide)) == (2, [])
    Job.objects.update(heartbeat_at=timezone.now() - timedelta(hours=1))
    wait_for(job)
    assert (Shape.objects.count(), len(areas(slide))) == (5, 5)


def test_the_same_file_imported_twice_at_once_is_there_once(project, slide, five, meanwhile):
    meanwhile(lambda: bring_in(project, five))
    assert bring_in(project, five)["shapes"] == 0
    assert Shape.objects.count() == len(areas(slide)) == 5


def test_undoing_keeps_peoples_work_and_lets_the_file_in_again(project, slide, five, cast):
    result = bring_in(project, five, complete=True)
    changed, deleted, confirmed = Revision.objects.order_by("sequence")[:3]
    for old, edit in ((changed, {"class_id": project.classes.get(name="serum").pk}), (deleted, {"deleted": True})):
        state = {"kind": old.kind, "geometry": old.geometry, "class_id": old.shape_class_id} | edit
        save_shape(slide=slide, shape_id=old.shape_id, base_version=1, by=cast.annotator, **state)
    label_shape(shape=confirmed.shape, shape_class=confirmed.shape_class, by=cast.annotator)
    slide.refresh_from_db()

    assert undo(result)["removed"] == 3
    assert areas(slide) == [("outline", "serum", 1), ("outline", "tinea", 9)]
    polled = Revision.objects.shared().filter(sequence__gt=slide.edits).order_by("sequence")
    assert [each.deleted for each in polled] == [True] * 3
    assert polled.last().kind == "outline"  # the fully annotated region went in the first transaction
    with pytest.raises(CoverslipError, match="is undone"):
        undo(result)
    assert bring_in(project, five)["shapes"] == 2


def test_undoing_says_where_another_reviewed_region_now_makes_its_objects_background(project, slide, five, cast):
    result = bring_in(project, five)
    draw(slide, cast.annotator, None, (0, 0, 100, 100))
    assert "first.png keeps a fully annotated region" in str(undo(result)["notes"])
    assert "first.png" not in str(Job.objects.get(kind="undo-import").result)


def test_an_erased_slide_is_not_named_by_a_note_on_another_slides_coco_file(project, slide, tmp_path):
    other = add_slide(project, "patient-b", picture(30, 30))
    images = [{"id": 1, "file_name": slide.name}, {"id": 2, "file_name": other.name}]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": [1, 1, 5, 5]} for n in (1, 2)]
    path = tmp_path / "both.json"
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "tinea"}]}))
    assert "patient-b" in str(bring_in(project, path, slide=slide.name)["notes"])
    wait_for(erase(subject=other, by=None))
    assert not project.file_notes.filter(text__contains="patient-b").exists()


def test_a_preview_saves_nothing_until_its_classes_are_confirmed(project, slide, cast, signed_in, home, tmp_path):
    client = signed_in(cast.admin)
    good = write(tmp_path / "first.geojson", *(feature(name, shapely.box(0, 0, 9, 9)) for name in ("a,b=c", "A,B=C")))
    files = [SimpleUploadedFile(good.name, good.read_bytes()), SimpleUploadedFile("first.xml", b"<cut")]
    started = client.post(f"/api/projects/{project.pk}/annotation-previews/", {"files": files}).json()
    url = f"/api/annotation-imports/{started['id']}/"
    work()
    preview = client.get(url).json()["preview"]
    assert [(row["name"], row["kinds"]) for row in preview["names"]] == [("a,b=c", {"outline": 2})]
    assert [each["file"] for each in preview["failed"]] == ["first.xml"]
    assert len(client.get(f"{url}views/0/").json()["shapes"]) == 2

    for meanings, expected in (({}, []), ({"a,b=c": "tinea"}, [("outline", "tinea", 81)])):
        assert not Shape.objects.exists()
        assert client.post(f"{url}confirm/", {"meanings": meanings}, "application/json").status_code == 202
        assert client.post(f"{url}confirm/", {}, "application/json").status_code == 400
        work()
        assert areas(slide) == expected
    assert (list((home / "uploads").iterdir()), client.delete(url).status_code) == ([], 400)
    assert client.post(f"{url}undo/").status_code == 202
    work()
    assert (areas(slide), client.get(url).json()["state"]) == ([], "undone")


def test_an_embargoed_slide_is_not_previewed_and_discarding_removes_the_files(
    project, slide, five, cast, signed_in, home
):
    client = signed_in(cast.admin)

    def previewed():
        files = [SimpleUploadedFile(five.name, five.read_bytes())]
        pk = client.post(f"/api/projects/{project.pk}/annotation-previews/", {"files": files}).json()["id"]
        work()
        return f"/api/annotation-imports/{pk}/"

    earlier = previewed()
    slide.embargoes.create(user=cast.admin, holder="study:1")
    later = previewed()
    assert [client.get(f"{url}views/0/").status_code for url in (earlier, later)] == [403, 404]
    slide.embargoes.all().delete()
    assert [client.delete(url).status_code for url in (earlier, later)] == [204, 204]
    assert list((home / "uploads").iterdir()) == []


def test_a_file_is_converted_for_download(project, five, cast, signed_in):
    client, body = signed_in(cast.admin), {"file": SimpleUploadedFile("x.json", five.read_bytes()), "to": "coco"}
    job = client.post(f"/api/projects/{project.pk}/annotation-conversions/", body | {"slide": "first"}).json()
    work()
    archive = zipfile.ZipFile(io.BytesIO(b"".join(client.get(f"/api/jobs/{job['id']}/download/").streaming_content)))
    assert b'"file_name": "first.png", "width": 400, "height": 300' in archive.read("x.coco.json")


def test_a_stalled_worker_that_wakes_leaves_its_replacements_shapes_alone(project, slide, five, meanwhile):
    start_annotation_import(project=project, paths=[str(five)], by=None)
    stalled = Run(claim(Job.objects.all()))
    Job.objects.update(heartbeat_at=timezone.now() - timedelta(hours=1))
    recover_stale_jobs()
    meanwhile(stalled.execute)
    work()
    assert len(areas(slide)) == 5


def test_an_object_in_several_peoples_files_counts_once_whoever_imports_them(project, slide, tmp_path):
    for shift, folder in enumerate(("together/a", "together/b", "later")):
        (tmp_path / folder).mkdir(parents=True)
        neighbours = (shapely.box(left + shift, 0, left + shift + 20, 20) for left in (0, 8))
        write(tmp_path / folder / "first.geojson", *(feature("tinea", each) for each in neighbours))
    assert [bring_in(project, tmp_path / folder)["shapes"] for folder in ("together", "later")] == [4, 2]
    marks = build_dataset(take_snapshot(project), project).train[0].marks
    assert len(once_each(marks, ["tinea"], "")) == 2
    assert len({mark.author for mark in marks}) == 3  # so that where they disagree, it is unknown


@pytest.fixture
def overlapping(project, five, tmp_path):
    """Two imports. The later one brings two shapes of the earlier one, and one of its own."""
    (tmp_path / "later").mkdir()
    later = write(tmp_path / "later/first.geojson", *(feature("tinea", shapely.box(0, 0, n, n)) for n in (4, 5, 6)))
    return bring_in(project, five), bring_in(project, later)


def sizes(slide):
    return sorted(area for _, _, area in areas(slide))


def test_a_shape_that_two_imports_brought_stays_until_both_are_undone(slide, overlapping):
    earlier, later = overlapping
    result = undo(earlier)
    assert sizes(slide) == [16, 25, 36]
    assert "2 shapes stayed, which another import also brought" in str(named(result["notes"]))
    assert undo(later)["removed"] == 3
    assert sizes(slide) == []


def test_undoing_the_later_import_leaves_the_earlier_one_whole(slide, overlapping):
    earlier, later = overlapping
    undo(later)
    assert sizes(slide) == [1, 4, 9, 16, 25]
    undo(earlier)
    assert sizes(slide) == []


def test_two_undos_that_wait_together_leave_nothing(project, slide, overlapping):
    for batch in project.annotation_imports.all():
        start_import_undo(batch=batch, by=None)
    work()
    assert sizes(slide) == []


def test_an_import_brings_back_what_an_undo_removes_while_it_runs(project, slide, five, tmp_path, meanwhile):
    (tmp_path / "earlier").mkdir()
    earlier = bring_in(project, write(tmp_path / "earlier/first.geojson", feature("tinea", shapely.box(0, 0, 1, 1))))
    meanwhile(lambda: undo(earlier))
    bring_in(project, five)
    assert sizes(slide) == [1, 4, 9, 16, 25]


def test_a_file_imported_again_under_another_class_doubles_nothing_and_says_the_way_out(project, slide, five):
    first = bring_in(project, five)
    again = bring_in(project, five, mapping="tinea=serum")
    assert (again["shapes"], again["repeated"], again["of_another_class"]) == (0, 0, 5)
    assert "another class (5 as tinea). To replace those, undo the import" in again["summary"]
    assert [name for _, name, _ in areas(slide)] == ["tinea"] * 5
    undo(first)
    bring_in(project, five, mapping="tinea=serum")
    assert [name for _, name, _ in areas(slide)] == ["serum"] * 5


def test_a_shape_that_was_deleted_comes_in_under_another_class(project, slide, five, cast):
    bring_in(project, five)
    old = Revision.objects.order_by("sequence").first()
    state = {"kind": old.kind, "geometry": old.geometry, "class_id": old.shape_class_id, "deleted": True}
    save_shape(slide=slide, shape_id=old.shape_id, base_version=1, by=cast.annotator, **state)
    assert bring_in(project, five, mapping="tinea=serum")["shapes"] == 1
