"""The objects that annotation files mark on images outside any project, whatever their classes are called."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import shapely

from annotations.formats import file_reader
from annotations.formats.documents import prefix_errors
from annotations.formats.other_formats import UnknownFormat
from annotations.formats.records import BACKGROUND, IGNORE, REVIEWED, AnnotationItem, AnnotationSet, ShapeReport
from annotations.import_export.class_mapping import SKIP, class_key, parse_mapping
from annotations.import_export.file_search import find_files
from annotations.import_export.slide_matching import (
    file_keys,
    file_limits,
    image_keys,
    is_named_as_mask,
    reader_frame,
    report_notes,
)
from annotations.shapes.geometry import valid_area
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from coverslip.wording import listed

NO_OBJECTS = (BACKGROUND, IGNORE, SKIP)


class MarkedObjects:
    """`mapping` can leave classes or mask values out. Each other value of a mask is an object, or several."""

    def __init__(self, paths: Iterable[Path], mapping: str) -> None:
        self._given_paths = list(paths)
        self._files = find_files(self._given_paths).files
        self._left_out = {REVIEWED}
        for source, target in parse_mapping(mapping).items():
            if class_key(target) in NO_OBJECTS:
                self._left_out.add(class_key(source))
        # By image key: the files about that image, each with its content if that has been read already.
        self._files_by_image: dict[str, list[tuple[Path, AnnotationSet | None]]] = defaultdict(list)

    def choose_images(self, sources: list[Source]) -> list[Source]:
        """The sources that are images and no masks. Call this first, as it matches the annotation files to them.

        Where images and masks share a folder, a mask's name has to say that it is one.
        """
        masks = {file for file in self._files if is_named_as_mask(file)}
        images = [source for source in sources if source.path not in masks]
        image_paths = {source.path for source in images}
        for file in self._files:
            if file not in image_paths:
                self._match_file(file, images)
        return images

    def _match_file(self, file: Path, images: list[Source]) -> None:
        with prefix_errors(file.name):
            annotation_sets = self._read_if_it_names_images(file)
        if any(annotation_set.image for annotation_set in annotation_sets):
            for annotation_set in annotation_sets:
                for key in image_keys(annotation_set.image):
                    self._files_by_image[key].append((file, annotation_set))
            return
        is_only_pair = self._given_paths == [file] and len(images) == 1  # then their names need not agree
        keys = image_keys(images[0].path.name) if is_only_pair else file_keys(file)
        for key in keys:
            self._files_by_image[key].append((file, None))

    def _read_if_it_names_images(self, file: Path) -> list[AnnotationSet]:
        try:
            names_images = file_reader.may_name_images(file, file_limits())
        except UnknownFormat:  # which is said if an image needs the file
            return []
        return file_reader.read(file, file_limits()) if names_images else []

    def on(self, image: Path, reader: SlideReader, notes: list[str]) -> list[AnnotationItem]:
        """The objects that are marked on the image, in the file's order and in level-0 pixels."""
        file, annotation_set = self._find_file(image)
        with prefix_errors(file.name):
            annotation_set = annotation_set or file_reader.read(file, file_limits())[0]
            objects = [self._as_object(item, annotation_set.report) for item in annotation_set.items]
            annotation_set.items = list(filter(None, objects))
            items = file_reader.place_on_slide(annotation_set, reader_frame(image, reader))
        notes += report_notes(file, annotation_set)
        return items

    def _find_file(self, image: Path) -> tuple[Path, AnnotationSet | None]:
        for key in image_keys(image.name):
            matches = self._files_by_image.get(key, [])
            if len(matches) > 1:
                names = listed(file.name for file, _ in matches)
                raise CoverslipError(f"its objects are given more than once, in {names}")
            if matches:
                return matches[0]
        raise CoverslipError("none of the files with objects is about it")

    def _as_object(self, item: AnnotationItem, report: ShapeReport) -> AnnotationItem | None:
        if item.kind == "line" or item.is_measurement or class_key(item.name) in self._left_out:
            report.add("not classified, being a line, a measurement, a fully annotated region or mapped away")
            return None
        item = replace(item, flag="", version=None)  # they are about the file's class, not the model's
        if item.kind != "point" and not item.geometry.is_empty and valid_area(item.geometry).is_empty:
            report.add("without area, and so classified as a point", item.geometry)
            return replace(item, kind="point", geometry=shapely.centroid(item.geometry.envelope))
        return item
