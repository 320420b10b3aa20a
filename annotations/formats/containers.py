"""Reads annotation files that are packed with gzip or in a zip. The limits hold for what they unpack to."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath, PurePosixPath

from annotations.formats import detection, other_formats, yolo
from annotations.formats.documents import prefix_errors
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationSet
from coverslip.errors import CoverslipError
from coverslip.storage.files import storable_text

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK"
TEXT_SUFFIXES = frozenset({".geojson", ".json", ".xml", ".ndpa", ".annotations"})
MEMBER_SUFFIXES = TEXT_SUFFIXES | {".roi", yolo.SUFFIX}
# zipfile inflates the other kinds without any bound.
BOUNDED_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
CHUNK_BYTES = 2**24


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise CoverslipError("it is not valid as a packed file: it is damaged or cut off. Copy it again") from error


def unpacked_name(path: PurePath) -> PurePath:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def is_zip(path: Path) -> bool:
    return any(_starts_with(path, ZIP_MAGIC + kind) for kind in (b"\x03\x04", b"\x05\x06"))  # the second is empty


def read_bytes(path: Path, limits: Limits) -> bytes:
    """The content of a plain or gzipped file. What plainly holds no annotations is refused after a few bytes."""
    open_file = gzip.open if _starts_with(path, GZIP_MAGIC) else open
    with _refusing_damage(), open_file(path, "rb") as file:
        chunks = [file.read(detection.HEAD_BYTES)]
        detection.check_head(chunks[0], unpacked_name(path))
        limits.check_file(path)
        while chunks[-1]:
            limits.check_unpacked(sum(map(len, chunks)))
            chunks.append(file.read(CHUNK_BYTES))
    return _trimmed(b"".join(chunks))


def _trimmed(data: bytes) -> bytes:
    """Without the blank lines before a declaration, which XML forbids."""
    return data.lstrip(b" \t\r\n") if data[:100].lstrip().startswith(b"<") else data


class ZippedAnnotations:
    """The annotation files in an open zip."""

    def __init__(self, archive: zipfile.ZipFile, limits: Limits) -> None:
        self._archive = archive
        self._limits = limits
        self._members: dict[PurePosixPath, zipfile.ZipInfo] = {}
        self._class_names: dict[PurePosixPath, dict[str, str]] = {}
        for member in archive.infolist():
            path = PurePosixPath(member.filename.replace("\\", "/"))
            is_hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
            if not member.is_dir() and not is_hidden:
                if path in self._members:
                    raise CoverslipError(f"it holds two files that are named {storable_text(str(path))}")
                self._members[path] = member

    def documents(self) -> Iterator[tuple[PurePosixPath, detection.Format, bytes]]:
        """Each file that is in a known format. Raises if there is none."""
        paths = [path for path in self._members if path.suffix.lower() in MEMBER_SUFFIXES]
        self._limits.check_unpacked(sum(self._members[path].file_size for path in paths))
        self._limits.check_shapes(len(paths))
        found = False
        refusal = other_formats.UnknownFormat("it is a zip without annotation files. If it holds masks, unpack it")
        for path in paths:
            if yolo.is_class_list(path):
                continue
            data = self._read_member(path)
            try:
                file_format = detection.identify(data, path)
            except other_formats.OtherFormat as error:
                refusal = other_formats.OtherFormat(f"{storable_text(path.name)}: {error}")
                continue
            except other_formats.UnknownFormat:
                continue
            found = True
            yield path, file_format, data
        if not found:
            raise refusal

    def read(self) -> list[AnnotationSet]:
        """ROIs are all about one image. Other files are each about the image that they name or are named after."""
        annotation_sets = []
        rois = AnnotationSet()
        read_paths = set()
        shape_count = 0
        for path, file_format, data in self.documents():
            read_paths.add(path)
            for annotation_set in self._parse(path, file_format, data):
                shape_count += len(annotation_set.items)
                self._limits.check_shapes(shape_count)
                if file_format is detection.IMAGEJ:
                    rois.items += annotation_set.items
                    rois.report.merge(annotation_set.report)
                else:
                    annotation_set.image_hint = storable_text(path.name)
                    annotation_sets.append(annotation_set)
        if len(annotation_sets) > 1:
            for annotation_set in annotation_sets:
                annotation_set.image = annotation_set.image or annotation_set.image_hint
        if rois.items or rois.report.counts:
            if annotation_sets:
                raise CoverslipError("it holds ImageJ's ROIs among other annotations. Unpack it first")
            annotation_sets = [rois]
        read_paths.update(self._class_names)
        unread = [storable_text(str(path)) for path in self._members if path not in read_paths]
        for annotation_set in annotation_sets:
            annotation_set.unread = unread
        return annotation_sets

    def _parse(self, path: PurePosixPath, file_format: detection.Format, data: bytes) -> list[AnnotationSet]:
        with prefix_errors(path.name):
            annotation_sets = file_format.parse(data, self._limits)
            class_list = file_format is detection.YOLO and yolo.find_class_list(path, self._members.__contains__)
            if class_list:
                if class_list not in self._class_names:
                    self._class_names[class_list] = yolo.parse_class_list(class_list, self._read_member(class_list))
                yolo.name_classes(annotation_sets[0], self._class_names[class_list])
        return annotation_sets

    def _read_member(self, path: PurePosixPath) -> bytes:
        member = self._members[path]
        is_encrypted = member.flag_bits & 1
        if is_encrypted or member.compress_type not in BOUNDED_COMPRESSIONS:
            raise CoverslipError("it is a zip with a password, or with an unusual compression. Unpack it first")
        self._limits.check_unpacked(member.file_size)
        with self._archive.open(member) as file:
            return _trimmed(file.read(member.file_size + 1))  # without a size, it would inflate all at once


@contextmanager
def open_zip(path: Path, limits: Limits) -> Iterator[ZippedAnnotations]:
    with _refusing_damage(), zipfile.ZipFile(path) as archive:
        yield ZippedAnnotations(archive, limits)
