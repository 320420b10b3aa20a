"""Nothing that was kept to save time is trusted once it is damaged."""

import hashlib

import numpy as np
import pytest
import torch
from safetensors.numpy import save, save_file

from coverslip.errors import InstallationFault
from coverslip.storage.checksums import damaged_files, record_checksums
from tests.plugins import DarknessPredictor
from tests.support.damaging import DAMAGES, truncate, zero_the_end
from tests.support.helpers import picture, save_pyramid
from training.methods.caching import remembered, remembered_rows
from training.methods.data import SlideImage
from training.methods.inference.model import Model
from training.methods.inference.scan import Scan
from training.methods.resume_checks import discard_damaged_scan, has_checkpoint
from training.methods.weights import pretrained_file

VALUES = np.arange(1, 1001, dtype=np.float32)


@pytest.fixture
def image(tmp_path):
    pixels = picture(1000, 400, [(100, 100, 160, 130), (700, 100, 760, 130)])
    return SlideImage(save_pyramid(tmp_path / "slide.tif", pixels), 1000, 400, cache=tmp_path / "cache")


def never():
    raise AssertionError("It was worked out again.")


def without_a_hash(path):
    save_file({"values": 0 * VALUES, "key": 0 * VALUES}, path)


@pytest.mark.parametrize("damage", [*DAMAGES, without_a_hash])
def test_damaged_features_are_worked_out_again_and_kept(image, damage):
    for _ in range(2):
        assert np.array_equal(remembered(image, "whole", lambda: {"values": VALUES})["values"], VALUES)
        assert np.array_equal(remembered_rows(image, "rows", ["key"], lambda _: VALUES[None]), [VALUES])
        assert np.array_equal(remembered(image, "whole", never)["values"], VALUES)
        for path in image.cache.iterdir():
            damage(path)


def scanned(image, folder):
    discard_damaged_scan(folder)
    scan = Scan(Model([DarknessPredictor()], ["tinea"]), image, folder)
    found = [finding for _, findings in scan.regions(scan.cells) for finding in findings]
    tiles = {path: path.read_bytes() for path in folder.rglob("*.png")}
    return found, scan.finish()[0].score, tiles


def rename_the_class(path):
    """It stays valid JSON."""
    path.write_text(path.read_text().replace("tinea", "tinee"))


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("damage", [*DAMAGES, rename_the_class])
def test_a_damaged_region_is_predicted_again(image, tmp_path, damage, finished):
    folder = tmp_path / "scan"
    before = scanned(image, folder)
    if finished:
        record_checksums(folder)
    damage(folder / "regions" / "0_0.json")
    assert scanned(image, folder) == before
    assert not (finished and damaged_files(folder))


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_scan_with_a_damaged_map_starts_again(image, tmp_path, damage):
    folder = tmp_path / "scan"
    before = scanned(image, folder)
    (folder / "regions" / "1_0.json").unlink()
    damage(folder / "map-0" / "1" / "0_0.png")
    assert scanned(image, folder) == before


@pytest.mark.parametrize("damage", [*DAMAGES, lambda path: zero_the_end(path, sparing=0.5)])
def test_a_damaged_checkpoint_is_dropped(tmp_path, damage):
    path = tmp_path / "checkpoint.pt"
    torch.save({"network": torch.ones(10_000)}, path)
    assert has_checkpoint(path)
    damage(path)
    assert not has_checkpoint(path)
    assert not path.exists()


def test_damaged_pretrained_weights_are_refused(tmp_path, monkeypatch):
    content = save({"values": VALUES})
    blob = tmp_path / hashlib.sha256(content).hexdigest()
    blob.write_bytes(content)
    (tmp_path / "fetched.safetensors").symlink_to(blob)
    monkeypatch.delenv("COVERSLIP_WEIGHTS", raising=False)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(tmp_path / "fetched.safetensors"))
    assert pretrained_file("fetched").samefile(blob)
    zero_the_end(blob)
    with pytest.raises(InstallationFault, match=f"are damaged. Delete {blob}"):
        pretrained_file("fetched")

    monkeypatch.setenv("COVERSLIP_WEIGHTS", str(tmp_path))
    (tmp_path / "saved.safetensors").write_bytes(content)
    truncate(pretrained_file("saved"))
    with pytest.raises(InstallationFault, match="saved are damaged"):
        pretrained_file("saved")
