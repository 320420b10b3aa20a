import gzip
import io

import pytest

from coverslip.slides.name_matching import NameMatcher, spellings
from coverslip_ops.erasure import file_search
from coverslip_ops.erasure.file_search import BLOCK_BYTES, FileSearch
from tests.coverslip_ops.erasure.test_planted_names import zipped


def gzipped_under_name(name):
    with gzip.GzipFile(name, "wb", fileobj=(buffer := io.BytesIO())) as file:
        file.write(b"nothing")
    return buffer.getvalue()


HOLDS_HER = {
    "across two blocks": lambda: b" " * (BLOCK_BYTES - 6) + "Vera Zwölfer".encode(),
    "after an escaped line break": lambda: rb'{"note": "see\nVera Zw\u00f6lfer"}',
    "in XML": lambda: b'<Annotation Name="Vera Zw&#246;lfer"/>',
    "in a cell with two fonts": lambda: zipped({"s.xml": "<si><r><t>Vera Zw</t></r><r><t>ölfer</t></r></si>"}),
    "in UTF-16 without a mark": lambda: "case\nZWÖLFER, VERA\n".encode("utf-16-le"),
    "as a number in a table": lambda: b"case,label\n4711,positive\n",
    "as a number in a file's name": lambda: b'{"file_name": "4711.png"}',
    "in a gzip's header": lambda: gzipped_under_name("Vera Zwölfer.csv"),
    "perhaps, in a cut-off zip": lambda: zipped({"a.txt": "nothing"})[:-9],
    "perhaps, deep in zips": lambda: zipped({"a": zipped({"b": zipped({"c": zipped({"d": "nothing"})})})}),
}
HOLDS_NOTHING = {
    "coordinates in JSON": lambda: b'{"coordinates": [[4711, 4711.5], [\n 4711\n, 2]], "id": 4711}',
    "coordinates in XML": lambda: b'<a><Coordinate X="4711" Y="4711.2"/><x>4711</x></a>',
    "pixels": lambda: b"II*\0" + b"\xff" * 9000 + b" 4711 ",
    "another patient": lambda: "Vera Zwölfers,47110".encode(),
    "an empty file": lambda: b"",
}


def is_found(content, folder):
    (path := folder / "file").write_bytes(content)
    matcher = NameMatcher(dict.fromkeys(spellings(["Vera Zwölfer", "4711"]), "erased"), [])
    return FileSearch(matcher, [], []).may_be_in(path)


@pytest.mark.parametrize("kind", HOLDS_HER)
def test_her_name_is_found(kind, tmp_path):
    assert is_found(HOLDS_HER[kind](), tmp_path)


@pytest.mark.parametrize("kind", HOLDS_NOTHING)
def test_other_files_are_left_alone(kind, tmp_path):
    assert not is_found(HOLDS_NOTHING[kind](), tmp_path)


def test_a_zip_that_swells_does_not_hold_the_erasure_up(tmp_path, monkeypatch):
    content = zipped({"a": " " * 600, "b": " " * 600})
    assert not is_found(content, tmp_path)
    monkeypatch.setattr(file_search, "MAX_TEXT_BYTES", 1000)
    assert is_found(content, tmp_path)


def test_codes_keep_their_gaps():
    assert spellings(["P7-2", "12 345", "IMG_0001"]) == ["P7-2", "12 345", "IMG_0001"]
