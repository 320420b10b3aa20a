"""Searching a file that is not yet imported for what is erased: by its name, its bytes, its text and its members."""

import codecs
import gzip
import hashlib
import html
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, cast

from coverslip.slides.name_matching import NameMatcher

BLOCK_BYTES = 2**22
OVERLAP_BYTES = 2**13  # more than any name, however it is escaped
MAX_NESTING = 3
MAX_TEXT_BYTES = 10**9  # in one file with all its members, so that no zip can hold an erasure up
ZIP_MAGIC = b"PK\x03\x04"
GZIP_MAGIC = b"\x1f\x8b"
TEXT_MAGICS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"\xd0\xcf\x11\xe0")  # the last is that of old Excel files
NOT_TEXT = re.compile(rb"[\x01-\x08\x0e-\x19]|\A(?:II[*+]\0|MM\0[*+])")  # a TIFF may begin with blank pixels
JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")
XML_TAG = re.compile(r"<[^<>]*>")
# A case may be named 1234, and so may any coordinate.
JSON_NUMBER = re.compile(r"(?<=[\[,:])\s*-?[0-9][0-9.eE+-]*(?=\s*[,\]}])")
XML_COORDINATE = re.compile(r'\b[xyXY](?:="|>)-?[0-9.,]+')
# zipfile raises RuntimeError for a password, and NotImplementedError, which is one too, for an unknown packing.
UNSEARCHABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


class FileSearch:
    """`sizes` are those of the files whose hashes are the `digests`, so that hardly any other file is hashed."""

    def __init__(self, matcher: NameMatcher, digests: Collection[str], sizes: Collection[int]) -> None:
        self._matcher = matcher
        self._digests = digests
        self._sizes = sizes
        self._text_bytes_left = MAX_TEXT_BYTES

    def matches_under(self, root: Path) -> list[Path]:
        """The files and folders that may hold it, the root included. No link is followed."""
        paths = [root, *sorted(root.rglob("*"))]
        return [path for path in paths if self._matcher.occurs_in(path.name) or self.may_be_in(path)]

    def may_be_in(self, path: Path) -> bool:
        """A zip that cannot be searched, as it is cut off or has a password, may hold anything."""
        if path.is_symlink() or not path.is_file():
            return False
        self._text_bytes_left = MAX_TEXT_BYTES
        try:
            with path.open("rb") as file:
                return self._search(file, path.stat().st_size, nesting=0)
        except FileNotFoundError:  # its job has just ended
            return False
        except UNSEARCHABLE:
            return True

    def _search(self, file: IO[bytes], size: int | None, nesting: int) -> bool:
        if size in self._sizes and _sha256(file) in self._digests:
            return True
        file.seek(0)
        start = file.read(4096)
        file.seek(0)
        if start.startswith((ZIP_MAGIC, GZIP_MAGIC)) and nesting == MAX_NESTING:
            return True
        if start.startswith(ZIP_MAGIC):
            return self._search_zip(file, nesting + 1)
        if start.startswith(GZIP_MAGIC):
            return self._search_gzip(file, start, nesting + 1)
        if NOT_TEXT.search(start) and not start.startswith(TEXT_MAGICS):
            return False  # any short name occurs among a picture's bytes
        return self._search_text(file, start)

    def _search_text(self, file: IO[bytes], start: bytes) -> bool:
        first_character = start.removeprefix(codecs.BOM_UTF8).lstrip()[:1]
        overlap = b""
        while new_bytes := file.read(BLOCK_BYTES):
            self._text_bytes_left -= len(new_bytes)
            block = overlap + new_bytes
            overlap = block[-OVERLAP_BYTES:]
            if self._text_bytes_left < 0 or any(map(self._occurs_in_text, _readings(block, first_character))):
                return True
        return False

    def _search_gzip(self, file: IO[bytes], start: bytes, nesting: int) -> bool:
        stored_name = start[10:].partition(b"\0")[0]  # the header's first optional field
        if start[3:4] == b"\x08" and any(map(self._occurs_in_text, _readings(stored_name, b""))):
            return True
        with gzip.open(file) as unpacked:
            return self._search(cast(IO[bytes], unpacked), None, nesting)

    def _search_zip(self, file: IO[bytes], nesting: int) -> bool:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                if any(map(self._matcher.occurs_in, _readings_of_name(member.filename))):
                    return True
                with archive.open(member) as unpacked:
                    if self._search(unpacked, member.file_size, nesting):
                        return True
        return False

    def _occurs_in_text(self, text: str) -> bool:
        return any(digest in text for digest in self._digests) or self._matcher.occurs_in(text)


def _sha256(file: IO[bytes]) -> str:
    hasher = hashlib.sha256()
    while block := file.read(BLOCK_BYTES):
        hasher.update(block)
    return hasher.hexdigest()


def _readings_of_name(name: str) -> list[str]:
    """macOS writes UTF-8 into zips without saying so."""
    return [name, name.encode("cp437", "replace").decode(errors="replace")]


def _readings(block: bytes, first_character: bytes) -> Iterator[str]:
    """The text in every encoding that it may have. The file's first character tells JSON and XML."""
    for encoding in _possible_encodings(block):
        text = block.decode(encoding, "replace")
        if first_character in (b"{", b"["):
            yield JSON_ESCAPE.sub(_unescaped, JSON_NUMBER.sub("", text))
        elif first_character == b"<":
            text = XML_COORDINATE.sub("", text)
            yield html.unescape(text)
            yield html.unescape(XML_TAG.sub("", text))  # Excel splits a cell where its font changes
        else:
            yield text


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "


def _possible_encodings(block: bytes) -> list[str]:
    encodings = ["utf-8"]
    if not block.isascii():
        encodings.append("cp1252")
    if b"\0" in block:
        encodings += ["utf-16-le", "utf-16-be"]
    return encodings
