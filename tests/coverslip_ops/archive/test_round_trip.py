import json
import re
import shutil
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotations.blind.lifecycle import assign_slides, draft_assignment, open_assignment
from annotations.labels.answers import label_slide
from annotations.shapes.models import Revision
from coverslip.accounts.models import Token, User
from coverslip.errors import CoverslipError
from coverslip.jobs.queue import retry
from coverslip.jobs.waiting import wait_for
from coverslip.projects.models import Invitation
from coverslip.slides.details import update_slide_from_row
from coverslip.slides.manifest import ManifestRow
from coverslip_ops.archive.contents import CARRIED, FOLDERS, carried_columns, project_rows, table_file, table_model
from coverslip_ops.archive.exporter import start_project_export
from coverslip_ops.archive.folders import archived_files
from coverslip_ops.ingest.slide_import import start_slide_import
from studies.design.models import Reader
from studies.design.stages import close_study
from studies.reports.study_data import to_stats_study
from tests.support.archives import archive_of, import_archive, members_of
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, named, picture, train, work
from tests.support.studies import by_link, labelled_slides, opened, reading_of, vote
from training.methods.inference.card import read_card
from training.rounds.corrections import corrections_since_last_round
from training.rounds.lifecycle import start_round

pytestmark = pytest.mark.usefixtures("no_trial")
ID = re.compile(
    r"(?<![\w.])([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{8,9})(?![\w.]|-\d)"
)  # not in the name of a picture


def without_ids(project):
    """All rows and stored JSON, with each id in them replaced by its row's place among the project's own."""
    rows = {table: list(project_rows(table, project).values(*carried_columns(table))) for table in CARRIED}
    rows["projects.project"][0]["name"] = ""
    first_revisions = {row["shape"]: place for place, row in reversed(list(enumerate(rows["annotations.revision"])))}
    rows["annotations.shape"].sort(key=lambda row: first_revisions[row["id"]])
    rows["annotations.note"].sort(key=lambda row: row["created_at"])
    rows["studies.reading"].sort(key=lambda row: (row["reader"], row["arm"]))
    places = {str(row["id"]): f"<{table} {place}>" for table in CARRIED for place, row in enumerate(rows[table])}
    places |= {str(user.pk): f"<{user}>" for user in User.objects.all()}
    rows["files"] = [
        [name, json.loads(path.read_bytes()) if path.suffix == ".json" else path.stat().st_size]
        for table in FOLDERS
        for row in project_rows(table, project)
        for name, path in sorted(archived_files(table, row))
    ]
    text = {table: json.dumps(own, default=str, indent=0, sort_keys=True) for table, own in rows.items()}
    return {
        table: ID.sub(lambda found: places.get(found[0], found[0]), own).splitlines() for table, own in text.items()
    }


@pytest.mark.long
def test_a_copy_in_the_same_installation_has_everything_under_ids_of_its_own(busy, cast, signed_in, tmp_path):
    assert [table for table in CARRIED if not project_rows(table, busy).exists()] == []
    before, archive = without_ids(busy), archive_of(busy, tmp_path / "a.zip")
    copy = import_archive(archive)
    again = import_archive(archive_of(copy, tmp_path / "b.zip"), "Copy of the copy")
    for each in (busy, copy, again):
        for table, lines in without_ids(each).items():
            assert lines == before[table], table
    assert to_stats_study(copy.studies.last()).votes == to_stats_study(busy.studies.last()).votes != []
    blind = Revision.objects.filter(slide__project=copy, shape__layer__isnull=False)
    assert (blind.count(), blind.shared().count()) == (2, 0)
    assert corrections_since_last_round(copy) == corrections_since_last_round(busy) > 0

    packed = b"".join(members_of(archive).values())
    secrets = [
        Token.objects.get().digest,
        Invitation.objects.get().digest,
        Reader.objects.exclude(digest="").get().digest,
    ]
    assert not [secret for secret in (*secrets, cast.admin.password) if secret.encode() in packed]

    assert not copy.memberships.exists()
    assert signed_in(cast.admin).get(f"/api/projects/{copy.pk}/").status_code == 404
    assert len(signed_in(cast.reader).get("/api/readings/").json()["results"]) == 1
    ongoing = copy.studies.get(stage="open")
    assert by_link(ongoing, "reader").get(f"/api/readings/{reading_of(ongoing, 'reader').pk}/").status_code == 200

    boss = signed_in(User.objects.create_superuser("boss"))
    pages = [f"/projects/{copy.pk}/{page}" for page in ("", "rounds/", "jobs/", "worklist/", "studies/", "gallery/")]
    for kind, table in {
        "rounds": "training.round",
        "studies": "studies.study",
        "assignments": "annotations.assignment",
    }.items():
        pages += [f"/{kind}/{row.pk}/" for row in project_rows(table, copy)]
    pages += [f"/slides/{copy.slides.first().pk}/", f"/api/versions/{copy.versions.last().pk}/mistakes/0/"]
    assert [page for page in pages if boss.get(page).status_code != 200] == []
    third = train(copy)
    assert (third.number, third.gate["comparisons"][0]["cases"]) == (3, 1)


def test_through_the_api(small, cast, signed_in):
    admin, boss = signed_in(cast.admin), signed_in(User.objects.create_superuser("boss"))
    job = admin.post(f"/api/projects/{small.pk}/archives/", {"slides": True}).json()
    work()
    content = b"".join(admin.get(f"/api/jobs/{job['id']}/download/").streaming_content)

    def send(**fields):
        return boss.post("/api/project-imports/", {"file": SimpleUploadedFile("a.zip", content), **fields})

    assert send().json()["detail"] == "There already is a project named 'Nails'."
    job = send(name="Moved").json()
    assert [each["name"] for each in boss.get("/api/projects/").json()["results"]] == ["Elsewhere", "Nails"]
    assert b"Import the project Moved" in boss.get("/").content
    work()
    result = boss.get(f"/api/jobs/{job['id']}/").json()["result"]
    assert result["summary"] == "Imported Moved with 2 slides, 4 shapes, 0 labels, 0 votes, 1 model."
    assert b"Open the project" in boss.get(f"/project-imports/{job['id']}/").content
    assert [each["role"] for each in boss.get(f"/api/projects/{result['id']}/members/").json()["results"]] == ["admin"]


def test_work_goes_to_an_account_only_where_the_admin_says_so(project, slide, cast, tmp_path):
    label_slide(slide=slide, answer="positive", by=cast.annotator)
    draw(slide, cast.admin, "tinea", (0, 0, 9, 9))
    archive = archive_of(project, tmp_path / "a.zip")
    with pytest.raises(CoverslipError, match=r"no work of 'reader'\. Its people: admin, annotator"):
        import_archive(archive, people="reader")
    copy = import_archive(archive, people="Annotator=outsider")
    own = copy.slides.get()
    label_slide(slide=own, answer="negative", by=cast.outsider)
    assert own.label == "negative"  # she has changed her answer, not contradicted somebody else's
    author = own.shapes.get().author
    assert (str(author), author.guest, author.has_usable_password()) == ("admin", True, False)
    assert not copy.memberships.exists()


def test_slides_that_stayed_behind_are_attached_by_importing_the_same_files(small, cast, signed_in, tmp_path):
    archive = archive_of(small, tmp_path / "a.zip", slides=False)
    assert not [name for name in members_of(archive) if name.startswith("slides/")]
    copy, boss = import_archive(archive), signed_in(User.objects.create_superuser("boss"))
    slide = copy.slides.get(name="train.png")
    assert b"cannot be shown" in boss.get(f"/slides/{slide.pk}/").content

    for each in small.slides.all():
        shutil.copy(each.folder / "original" / each.name, tmp_path / f"renamed-{each.name}")
    wait_for(
        start_slide_import(
            project=copy, paths=[str(tmp_path / f"renamed-{n}.png") for n in ("train", "validation")], by=None
        )
    )
    assert sorted(copy.slides.values_list("name", "case__split")) == [
        ("train.png", "train"),
        ("validation.png", "validation"),
    ]
    assert boss.get(f"/api/slides/{slide.pk}/tiles/0/0/0/").status_code == 200
    assert train(copy).evaluation.metrics[0].value.estimate > 0.9


def test_what_has_been_deleted_since_a_round_gets_no_id_of_another_row(project, cast, tmp_path):
    annotated_slide(project, cast.admin, "learnt", "train")
    train(project)
    project.classes.filter(name__in=["serum", "air bubble"]).delete()
    gone = len(project.versions.get().card.classes) - project.classes.count()
    copy = import_archive(archive_of(project, tmp_path / "a.zip"))
    ids = {each.id for each in copy.versions.get().card.classes}
    assert len(ids - set(table_model("projects.shapeclass").objects.values_list("id", flat=True))) == gone > 0


def test_a_round_under_way_arrives_cancelled_and_cannot_be_run(project, cast, tmp_path):
    annotated_slide(project, cast.admin, "learnt", "train")
    start_round(project=project, by=None, method="darkness")
    job = import_archive(archive_of(project, tmp_path / "a.zip")).rounds.get().job
    assert job.state == "cancelled"
    retry(job=job, by=None)
    with pytest.raises(CoverslipError, match="came with an archive"):
        wait_for(job)


@pytest.mark.long
@pytest.mark.parametrize("split", ["test", "calibration"])
def test_slides_still_to_be_labelled_blind_bring_no_prediction_along(small, tmp_path, split):
    add_slide(small, "held", picture(400, 300, [(9, 9, 99, 99)]), split=split)
    train(small)
    work()
    assert small.slides.get(name="held.png").predictions.exists()
    assert not import_archive(archive_of(small, tmp_path / "a.zip")).slides.get(name="held.png").predictions.exists()


def test_no_admin_gets_at_hidden_votes_or_blind_outlines_through_an_archive(project, slide, cast):
    waiting = start_project_export(project=project, by=cast.admin)
    study = opened(project, labelled_slides(project, "pn"))
    vote(study, "A", "pn")
    for attempt in (lambda: wait_for(waiting), lambda: start_project_export(project=project, by=cast.admin)):
        with pytest.raises(CoverslipError, match="hidden until Trial is closed"):
            attempt()
    close_study(study=study, by=None)

    project.memberships.create(user=cast.outsider, role="annotator")
    people = [cast.outsider.pk, cast.annotator.pk]
    blind = draft_assignment(
        project=project, name="Blind", people=people, classes=[class_id(project, "tinea")], by=cast.admin
    )
    assign_slides(assignment=blind, slides=[slide.pk], by=cast.admin)
    assert wait_for(start_project_export(project=project, by=cast.admin)).result["rows"]["studies.vote"] == 2
    open_assignment(assignment=blind, by=cast.admin)
    with pytest.raises(CoverslipError, match="hidden until Blind is closed"):
        start_project_export(project=project, by=cast.admin)


def test_an_archive_of_the_first_format_still_opens(home):
    """If a change to the models breaks this, raise the format and convert the older rows. The file stays."""
    archive = Path(__file__).with_name("format-1.zip")
    copy = import_archive(archive)
    filled = {table_file(table) for table in CARRIED if project_rows(table, copy).exists()}
    assert filled == {name for name, rows in members_of(archive).items() if name.startswith("tables/") and rows}
    assert Revision.objects.live().filter(slide__project=copy).count() == 9
    assert not project_rows("training.prediction", copy).filter(call="negative").exists(), (
        "until they are checked again"
    )
    assert not copy.versions.filter(has_call_rule=True).exists()
    assert [vote.answer[0] for vote in to_stats_study(copy.studies.last()).votes] == list("ppnp")
    assert train(copy).gate["comparisons"][0]["before"] > 0.9


def test_a_case_that_was_renamed_after_a_round_has_its_new_name(project, cast, tmp_path, no_trial):
    slide = annotated_slide(project, cast.annotator, "taught", "train")
    train(project)
    update_slide_from_row(slide=slide, row=ManifestRow(case="P1"), by=None)
    copy = import_archive(archive_of(project, tmp_path / "a.zip"))
    assert copy.versions.get().card.learnt_from == [copy.cases.get(name="P1").reference]


def test_an_old_version_says_what_it_learnt_from_and_why_it_calls_nothing_negative(home, signed_in):
    version = import_archive(Path(__file__).with_name("format-1.zip")).versions.earliest("number")
    page = signed_in(User.objects.create_superuser("lead")).get(f"/rounds/{version.round_id}/").text
    assert ("It learns from" in page, "earlier release" in page, "without a validation" in page) == (True, True, False)


def test_the_names_in_an_archive_of_the_first_format_become_references(home):
    path = Path(__file__).with_name("format-1.zip")
    stored = json.loads(members_of(path)["tables/training.modelversion.jsonl"].splitlines()[0])
    version = import_archive(path).versions.earliest("number")
    for member in ("learnt_from", "tuned_on"):
        assert named(version.card)[member] == stored["card"][member] != getattr(version.card, member)
    assert named(version.gate_scores) == stored["gate_scores"] != version.gate_scores
    assert read_card(version.folder) == version.card
