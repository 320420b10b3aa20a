import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from coverslip.audit.models import Event
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import open_slide
from coverslip.imaging.sources import Source
from coverslip.jobs.waiting import wait_for
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.windows import current_windows, refit_windows
from tests.support.archives import archive_of, import_archive
from tests.support.deep_files import RELEASED, fingerprint, write_deep_files
from tests.support.fluorescence import HYPHA, add_field, choose, field, save_ome, save_tiff
from tests.support.helpers import draw
from tests.support.slide_imports import bring_in
from tests.support.studies import by_link, draft, opened, reading_of, send
from training.import_export.training_set_export import start_training_set_export

KEY = "Grey (uint16)"


@pytest.fixture
def hyphae(project, tmp_path):
    return add_field(project, tmp_path / "hyphae.tif", field())


@pytest.fixture
def admin(cast, signed_in):
    return signed_in(cast.admin)


def pixels_of(response):
    assert response.status_code == 200, response.content
    return np.asarray(Image.open(io.BytesIO(response.content)))


def hypha_grey(client, url):
    return pixels_of(client.get(url))[HYPHA].mean()


def tile(slide):
    return f"/api/slides/{slide.pk}/tiles/0/0/0/"


def window(low, high, **changes):
    return {"key": KEY, "low": low, "high": high, "colour": "#ffffff", "shown": True} | changes


def test_an_empty_first_field_does_not_set_the_window_for_good_and_the_import_says_so(project, admin, tmp_path):
    bring_in(project, save_tiff(tmp_path / "empty.tif", field(0)))
    result = bring_in(project, save_tiff(tmp_path / "hyphae.tif", field(3000)))
    (shared,) = current_windows(project)
    assert shared.high == pytest.approx(3100, abs=10)
    assert f"{KEY} is now shown from {shared.low:g} to {shared.high:g} on all slides" in " ".join(result["notes"])
    assert Event.objects.filter(action="changed display windows").count() == 1
    empty, positive = project.slides.all()
    assert hypha_grey(admin, tile(empty)) < 3 < 245 < hypha_grey(admin, tile(positive))


def test_images_share_a_window_even_if_their_import_never_ends(project, admin, tmp_path):
    for signal in (1500, 750):
        source = Source(save_tiff(tmp_path / f"{signal}.tif", field(signal)))
        slide, _ = import_slide(project=project, source=source, row=ManifestRow(), by=None)
    assert hypha_grey(admin, tile(slide)) == pytest.approx(127, abs=2)


def test_similar_images_leave_the_window_exactly_as_it_is(project, hyphae, tmp_path):
    before = current_windows(project)
    result = bring_in(project, save_tiff(tmp_path / "b.tif", field(1700)), save_tiff(tmp_path / "c.tif", field(0)))
    assert current_windows(project) == before
    assert KEY not in " ".join(result["notes"])


def test_a_chosen_window_stays_until_it_is_released(project, hyphae, admin, tmp_path):
    url = f"/api/slides/{hyphae.pk}/windows/"
    assert send(admin, "put", url, channels=[window(100, 3100)]).json()["channels"][0]["chosen"]
    bring_in(project, save_tiff(tmp_path / "bright.tif", field(15000)))
    assert hypha_grey(admin, tile(hyphae)) == pytest.approx(127, abs=2)
    assert not admin.delete(url).json()["channels"][0]["chosen"]
    assert hypha_grey(admin, tile(hyphae)) == pytest.approx(26, abs=2)


def test_a_window_that_is_raised_over_a_weak_glow_hides_it(project, hyphae, admin, cast, tmp_path):
    weak = add_field(project, tmp_path / "weak.tif", field(300))
    for low in (1000, 1300):
        choose(hyphae, cast.admin, low, 1600)
        assert hypha_grey(admin, tile(weak)) < 3 < 245 < hypha_grey(admin, tile(hyphae))


def test_a_chosen_window_still_leaves_a_camera_with_a_lower_offset_its_own(project, admin, cast, tmp_path):
    choose(add_field(project, tmp_path / "a.tif", field(ground=32868)), cast.admin, 33500, 34400)
    other = add_field(project, tmp_path / "b.tif", field())
    assert hypha_grey(admin, tile(other)) > 245


def test_a_window_whose_ends_stay_is_not_said_to_have_moved(project, hyphae):
    (fitted,) = current_windows(project)
    project.windows = [replace(fitted, has_bright_ground=True)]
    project.save()
    assert refit_windows(project, None) == []
    assert current_windows(project) == [fitted]


def test_channels_share_their_window_by_name_in_any_order(project, admin, tmp_path):
    add_field(project, save_ome(tmp_path / "a.ome.tif", {"DAPI": field(3000), "FITC": field(600)}))
    other = add_field(project, save_ome(tmp_path / "b.ome.tif", {"FITC": field(300), "DAPI": field(0)}))
    channels = admin.get(f"/api/slides/{other.pk}/windows/").json()["channels"]
    assert [channel["name"] for channel in channels] == ["FITC", "DAPI"]
    assert [channel["high"] for channel in channels] == pytest.approx([700, 3100], abs=10)


def test_a_tile_has_the_windows_in_its_address_on_any_plane(project, admin, tmp_path):
    planes = {"DAPI": np.stack([field(0), field(1000)]), "FITC": np.stack([field(1000), field(500)])}
    slide = add_field(project, save_ome(tmp_path / "a.ome.tif", planes, axes="CZYX"))

    def colour(query):
        return pixels_of(admin.get(f"{tile(slide)}?{query}"))[HYPHA].mean(axis=(0, 1))

    assert colour("plane=1&windows=100_1100_0000ff,100_1100_ff0000") == pytest.approx((127, 0, 254), abs=6)
    assert colour("plane=0&windows=100_1100_0000ff,100_1100_ff0000") == pytest.approx((254, 0, 0), abs=6)
    assert colour("plane=1&windows=off,100_600_00ff00") == pytest.approx((0, 254, 0), abs=6)


@pytest.mark.parametrize("windows", ["", "5_5_ffffff", "0_nan_ffffff", "0_inf_ffffff", "0_9_red", "off,off", "0_9"])
def test_bad_windows_in_an_address_are_refused(hyphae, admin, windows):
    response = admin.get(f"{tile(hyphae)}?windows={windows}")
    assert (response.status_code, "LOW_HIGH_RRGGBB" in response.text) == (400, True)


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [(window(9, 9), "lower end"), (window(0, 9, key="Cy5"), "no channel Cy5"), (window(0, 9, shown=False), "black")],
)
def test_a_bad_choice_is_refused(project, hyphae, admin, wanted, cause):
    response = send(admin, "put", f"/api/slides/{hyphae.pk}/windows/", channels=[wanted])
    assert (response.status_code, cause in response.text) == (400, True)
    assert not current_windows(project)[0].chosen


def test_a_choice_never_replaces_a_colleagues_unseen(project, hyphae, admin, cast):
    url = f"/api/slides/{hyphae.pk}/windows/"
    seen = admin.get(url).json()["channels"]
    choose(hyphae, cast.admin, 50, 900)
    refused = send(admin, "put", url, channels=[window(0, 5000)], seen=seen)
    assert (refused.status_code, "Grey is now shown from 50 to 900" in refused.text) == (409, True)
    assert send(admin, "put", url, channels=[window(0, 5000)], seen=refused.json()["current"]["channels"]).json()
    assert current_windows(project)[0].high == 5000


@pytest.mark.parametrize("picture", ["thumbnail/", "crop/?x=0&y=0&side=224", "tiles/0/0/0/"])
def test_pictures_follow_the_window_and_no_browser_keeps_a_stale_one(hyphae, admin, cast, picture):
    url = f"/api/slides/{hyphae.pk}/{picture}"
    before = admin.get(url)
    cached = {"If-None-Match": before["ETag"]}
    assert (before["Cache-Control"], admin.get(url, headers=cached).status_code) == ("private, no-cache", 304)
    choose(hyphae, cast.admin, 100, 3100)
    after = admin.get(url, headers=cached)
    assert int(pixels_of(after).max()) == pytest.approx(pixels_of(before).max() / 2, abs=15)


@pytest.mark.parametrize(("locked", "picture"), [(False, "tiles/0/0/0/"), (True, "picture/")])
def test_readers_keep_the_window_that_their_study_opened_with(project, hyphae, cast, locked, picture):
    choose(hyphae, cast.admin, 100, 3100)
    study = opened(project, [hyphae], locked=locked)
    choose(hyphae, cast.admin, 100, 200)
    url = f"/api/readings/{reading_of(study, 'A').pk}/cases/0/{picture}?windows=0_50_ffffff"
    assert hypha_grey(by_link(study, "A"), url) == pytest.approx(127, abs=2)


def test_a_training_set_has_the_projects_windows_and_lists_them(project, hyphae, cast, tmp_path):
    draw(hyphae, cast.admin, "tinea", (40, 95, 260, 105))
    choose(hyphae, cast.admin, 100, 3100)
    wait_for(start_training_set_export(project=project, by=None, out=tmp_path / "set"))
    (image,) = (tmp_path / "set").glob("*/images/*.png")
    assert np.asarray(Image.open(image))[HYPHA].mean() == pytest.approx(127, abs=2)
    assert f"{KEY},100" in (tmp_path / "set" / "windows.csv").read_text()


@pytest.mark.parametrize("with_slides", [True, False])
def test_an_archive_carries_values_and_windows(project, hyphae, cast, signed_in, tmp_path, with_slides):
    choose(hyphae, cast.admin, 100, 3100)
    copy = import_archive(archive_of(project, tmp_path / "a.zip", with_slides))
    copy.memberships.update_or_create(user=cast.admin, defaults={"role": "admin"})
    slide = copy.slides.get()
    client = signed_in(cast.admin)
    assert client.get(f"/api/slides/{slide.pk}/thumbnail/").status_code == 200
    if not with_slides:
        bring_in(copy, tmp_path / "hyphae.tif")
    assert slide.channels == hyphae.channels
    assert hypha_grey(client, tile(slide)) == pytest.approx(127, abs=2)


@pytest.mark.parametrize("name", ["hot-pixel.png", "stack.tif"])
def test_a_slide_of_the_release_gets_its_very_pixels_back_with_its_file(project, tmp_path, name):
    write_deep_files(tmp_path)
    slide = add_field(project, tmp_path / name)
    project.slides.update(channels=[], pixels_file="pyramid.tif")
    shutil.rmtree(slide.folder)
    bring_in(project, tmp_path / name)
    slide.refresh_from_db()
    assert (slide.channels, fingerprint(open_slide(slide.path), Window)) == ([], RELEASED[name])


def test_a_study_of_fluorescence_is_opened_and_closed_through_the_api(project, hyphae, admin):
    study = draft(project, [hyphae])
    address = f"/api/studies/{study.pk}/"
    admin.patch(address, {"windows": [{"key": KEY}]}, content_type="application/json")
    study.refresh_from_db()
    assert study.windows == []
    assert admin.post(f"{address}open/").json()["stage"] == "open"
    assert admin.get(f"/api/projects/{project.pk}/studies/").status_code == 200
    assert admin.post(f"{address}close/").json()["stage"] == "closed"
