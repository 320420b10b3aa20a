"""Access to tiles is decided anew on every request, however often it has just been granted."""

import io
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from PIL import Image

from coverslip.accounts.models import User
from coverslip.imaging.sources import Source
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.tiles import tile_layout
from tests.support.helpers import PINK, picture
from tests.support.scans import save_svs


@pytest.fixture
def scan(project, tmp_path):
    source = Source(save_svs(tmp_path / "a.svs", picture(1000, 700)))
    return import_slide(project=project, source=source, row=ManifestRow(), by=None)[0]


def change_password(user, scan):
    user.set_password("another-lens-17")
    user.save()


ENDINGS = {
    "removed": (lambda user, scan: user.memberships.all().delete(), 404),
    "made a reader": (lambda user, scan: user.memberships.update(role="reader"), 404),
    "embargoed": (lambda user, scan: scan.embargoes.create(user=user, holder="study:1"), 404),
    "deactivated": (lambda user, scan: User.objects.filter(pk=user.pk).update(is_active=False), 401),
    "password changed": (change_password, 401),
    "signed out elsewhere": (lambda user, scan: Session.objects.all().delete(), 401),
    "expired": (lambda user, scan: Session.objects.update(expire_date=timezone.now() - timedelta(seconds=1)), 401),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_access_ends_with_the_very_next_tile(scan, cast, signed_in, ending):
    client, tile = signed_in(cast.annotator), f"/api/slides/{scan.pk}/tiles/0/1/1/"
    assert [client.get(tile).status_code for _ in range(2)] == [200, 200]
    end, status = ENDINGS[ending]
    end(cast.annotator, scan)
    assert client.get(tile).status_code == status


def test_a_site_admin_is_bound_by_an_embargo_and_loses_the_tiles_with_her_rank(scan, signed_in):
    user = User.objects.create_superuser("root")
    client, tile = signed_in(user), f"/api/slides/{scan.pk}/tiles/0/1/1/"
    embargo = scan.embargoes.create(user=user, holder="study:1")
    assert client.get(tile).status_code == 404
    embargo.delete()
    assert client.get(tile).status_code == 200
    User.objects.update(is_superuser=False)
    assert client.get(tile).status_code == 404


def test_one_persons_access_is_not_anothers(scan, cast, signed_in):
    tile = f"/api/slides/{scan.pk}/tiles/0/1/1/"
    assert [signed_in(user).get(tile).status_code for user in (cast.annotator, cast.outsider)] == [200, 404]


def test_tiles_have_the_size_that_the_layout_states_and_end_with_the_slide(scan, cast, signed_in):
    client, tiles = signed_in(cast.annotator), f"/api/slides/{scan.pk}/tiles/"
    assert tile_layout(scan)["tileSize"] == 240
    for tile in ("0/1/1/", "0/4/2/", "3/0/0/"):
        image = Image.open(io.BytesIO(client.get(tiles + tile).content))
        assert (image.size, image.getpixel((20, 20))) == ((240, 240), pytest.approx(PINK, abs=2))
    for tile in ("0/5/0/", "0/0/3/", "4/0/0/", f"{10**30}/0/0/", f"0/{10**30}/0/"):
        assert client.get(tiles + tile).status_code == 404
    assert client.get(f"/api/slides/{10**30}/tiles/0/0/0/").status_code == 404
