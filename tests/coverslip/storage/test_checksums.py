from coverslip.storage.checksums import read_checksums, record_checksums
from coverslip.storage.files import file_sha256


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_caches_and_scratch_files_get_no_hash(tmp_path):
    fill(tmp_path, "original/.scan.svs", "original/cache/part", "cache/tissue", f".{'0' * 32}.png", f".{'a' * 32}/old")
    record_checksums(tmp_path)
    record_checksums(tmp_path)
    assert read_checksums(tmp_path) == {
        name: file_sha256(tmp_path / name) for name in ("original/.scan.svs", "original/cache/part")
    }


def test_renewing_some_hashes_does_not_accept_damage_to_the_rest(tmp_path):
    fill(tmp_path, "weights", "card", "pictures/0", "pictures-too")
    record_checksums(tmp_path)
    before = read_checksums(tmp_path)
    for name in ("weights", "card"):
        (tmp_path / name).write_text("changed")
    (tmp_path / "pictures/0").rename(tmp_path / "pictures/1")
    record_checksums(tmp_path, "card", "pictures")
    assert read_checksums(tmp_path) == {
        "weights": before["weights"],
        "pictures-too": before["pictures-too"],
        "card": file_sha256(tmp_path / "card"),
        "pictures/1": before["pictures/0"],
    }
