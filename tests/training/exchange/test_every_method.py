"""The built-in methods' own files, by model file and by archive. All images are synthetic."""

import pytest

from annotations.importing import start_annotation_import
from coverslip.jobs.running import wait_for
from coverslip.projects.creation import create_project
from coverslip_site.demo.stacks import fill
from coverslip_site.intake import start_slide_import
from tests.films import add_film
from tests.helpers import train, work
from tests.parcels import archive_of, import_archive, members_of
from tests.training.exchange.test_models import exported, imported
from tests.training.test_screening import LIGHT, fields
from training.methods.scanning import Scan
from training.snapshots import image_of
from training.versions import model_of

pytestmark = pytest.mark.slow


def films(project, cast, folder):
    for patient, split in ((1, "train"), (2, "validation")):
        add_film(project, patient, by=cast.admin, split=split)


def stacks(project, cast, folder):
    fill(folder)
    stack = "synthetic-stack-1-1"
    wait_for(start_slide_import(project=project, paths=[str(folder / f"{stack}.tif")], by=None))
    work()
    wait_for(start_annotation_import(project=project, paths=[str(folder / "shapes" / f"{stack}.geojson")], by=None))


def images(project, cast, folder):
    fields(project, 4)
    fields(project, 2, "validation", seed=1)


@pytest.mark.parametrize(
    ("template", "label", "options"),
    [("malaria-film", films, {}), ("focal-stack", stacks, {}), ("fungal-screening", images, LIGHT)],
)
def test_it_judges_the_same_wherever_it_goes_and_trains_on(cast, tmp_path, template, label, options):
    project = create_project(name="There", template=template, by=None)
    (tmp_path / "files").mkdir()
    label(project, cast, tmp_path / "files")
    there = train(project, "", **{"preset": "quick"} | options)
    file = exported(there, tmp_path / "model.zip")
    assert not [slide for slide in project.slides.all() if slide.name.encode() in b"".join(members_of(file).values())]
    copy = import_archive(archive_of(project, tmp_path / "project.zip"))
    archived, here = copy.versions.first(), imported(copy, file)

    def judged(version):
        scan = Scan(model_of(version), image_of(version.project.slides.first()), tmp_path / f"scan-{version.pk}")
        list(scan.regions(scan.cells))
        summary = scan.finish()[0]
        return summary.score, summary.counts

    assert judged(there) == judged(archived) == judged(here)
    assert judged(there)[0] > 0
    assert [each["value"]["estimate"] for each in here.evaluation["metrics"]] == [
        each["value"]["estimate"] for each in there.evaluation["metrics"]
    ]
    assert train(copy, "", preset="quick").number == here.number + 1
