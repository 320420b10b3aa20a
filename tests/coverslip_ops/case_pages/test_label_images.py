import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from coverslip.audit.models import Event
from coverslip.imaging.sources import Source
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from tests.support.helpers import picture
from tests.support.microscope_files import attach_to_czi, save_czi
from tests.support.scans import save_svs

RED = (200, 30, 40)
LABEL = np.full((48, 64, 3), RED, np.uint8)
MACRO = np.full((30, 90, 3), RED, np.uint8)


def svs(folder, **pictures):
    path = save_svs(folder / "a.svs", picture(600, 400))
    for name, pixels in {"thumbnail": picture(60, 40), **(pictures or {"label": LABEL, "macro": MACRO})}.items():
        description = f"Aperio Image Library v12\n{name} {pixels.shape[1]}x{pixels.shape[0]}"
        kind = {"thumbnail": 0, "label": 1, "macro": 9}[name]
        tifffile.imwrite(path, pixels, append="force", description=description, subfiletype=kind, metadata=None)
    return path


def ome_tiff(folder):
    with tifffile.TiffWriter(folder / "a.ome.tif", ome=True) as tiff:
        tiff.write(np.moveaxis(LABEL, 2, 0), photometric="rgb", metadata={"Name": "label image"})
        tiff.write(picture(300, 200), metadata={"Name": "20x"})
    return folder / "a.ome.tif"


def czi(folder):
    label = save_czi(folder / "label.czi", [(LABEL, {})]).read_bytes()
    return attach_to_czi(save_czi(folder / "a.czi", [(picture(300, 200), {})]), "Label", label)


def imported(project, path, **options):
    return import_slide(project=project, source=Source(path), row=ManifestRow(), by=None, **options)[0]


def ask(client, slide):
    return client.post(f"/api/slides/{slide.pk}/label-image/")


@pytest.mark.parametrize(
    ("make_file", "expected"),
    [(svs, LABEL), (lambda folder: svs(folder, macro=MACRO), MACRO), (ome_tiff, LABEL), (czi, LABEL)],
)
def test_an_admin_sees_the_label_and_each_look_is_audited(make_file, expected, project, cast, signed_in, tmp_path):
    slide = imported(project, make_file(tmp_path))
    client = signed_in(cast.admin)
    for _ in range(2):
        answer = ask(client, slide)
    assert np.asarray(Image.open(io.BytesIO(answer.content))) == pytest.approx(expected, abs=3)
    assert answer["Cache-Control"] == "no-store"
    assert Event.objects.filter(action="viewed label image", actor=cast.admin, slide_id=slide.pk).count() == 2


def test_it_is_offered_only_to_admins_who_judge_nothing_blind(project, cast, slide, signed_in, tmp_path):
    scan = imported(project, svs(tmp_path))

    def is_offered(user, shown):
        pages = [signed_in(user).get(address) for address in (f"/slides/{shown.pk}/", f"/cases/{shown.case_id}/")]
        [offered] = {b"data-label-image" in page.content for page in pages}
        return offered

    assert is_offered(cast.admin, scan)
    assert not is_offered(cast.admin, slide)
    assert not is_offered(cast.annotator, scan)
    assert "has no label image" in ask(signed_in(cast.admin), slide).json()["detail"]
    slide.embargoes.create(user=cast.admin, holder="study:1")
    assert not is_offered(cast.admin, scan)
    assert "while you judge slides blind" in ask(signed_in(cast.admin), scan).json()["detail"]
    assert not Event.objects.filter(action="viewed label image").exists()


def test_a_linked_file_that_was_replaced_shows_nobody_elses_label(project, cast, signed_in, tmp_path):
    slide = imported(project, czi(tmp_path), in_place=True)
    czi(tmp_path)
    answer = ask(signed_in(cast.admin), slide)
    assert answer.status_code == 400
    assert "has changed or gone" in answer.json()["detail"]
