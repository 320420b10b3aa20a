"""Matching each annotation file to its slide by name."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePath

from django.conf import settings

from annotations.formats import containers, file_reader
from annotations.formats.limits import Limits
from annotations.formats.other_formats import UnknownFormat
from annotations.formats.records import AnnotationSet, SlideFrame
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.storage.files import file_sha256, shortened_stem, storable_text
from coverslip.wording import counted, listed

MASK_ENDINGS = (".mask", "_mask", "-mask")
ROI_SET = "roiset"
ROI_ENDINGS = ("_roiset", "-roiset", ".roiset", " roiset", "_rois", "-rois", "_roi", "-roi")


class NoSuchSlide(CoverslipError):
    """The file is about nothing in the project, so it is no part of the import."""


def file_limits() -> Limits:
    return Limits(
        settings.MAX_ANNOTATION_BYTES,
        settings.MAX_FILE_SHAPES,
        settings.MAX_SHAPE_VERTICES,
        settings.MAX_UNTILED_PIXELS,
    )


def slide_frame(slide: Slide) -> SlideFrame:
    x, y, width, height = slide.bounds
    original = slide.folder / "original" / slide.name
    size = (slide.width, slide.height)
    return SlideFrame(slide.name, *size, (x, y), slide.mpp, slide.planes, original, (width, height), slide.file_grid)


def reader_frame(path: Path, reader: SlideReader) -> SlideFrame:
    x, y, width, height = reader.bounds
    name = storable_text(path.name)
    return SlideFrame(
        name,
        reader.width,
        reader.height,
        (x, y),
        reader.mpp,
        path=path,
        scanned_size=(width, height),
        file_grid=reader.file_grid,
    )


def image_keys(name: str) -> list[str]:
    """The keys by which an annotation file may name an image: its whole name, its stem, and that without `.ome`."""
    stem = name_key(Path(name).stem)
    return list(dict.fromkeys([name_key(name), stem, stem.removesuffix(".ome")]))


def is_named_as_mask(path: PurePath) -> bool:
    return name_key(path.stem).endswith(MASK_ENDINGS)


def file_keys(path: PurePath) -> list[str]:
    """The keys of the images that a file may be named after: its stem, and that without an ending such as `_mask`."""
    key = name_key(containers.unpacked_name(path).stem).removesuffix(".geojson")
    if key == ROI_SET:  # ImageJ proposes this name for every image, so people keep each in a folder
        return [key, name_key(path.parent.name)]
    for ending in (*MASK_ENDINGS, *ROI_ENDINGS):
        if key.endswith(ending):
            return [key, key.removesuffix(ending)]
    return [key]


class SlideFinder:
    """Matches files to a project's slides. `given` is the slide that the user has named for all files, if any."""

    def __init__(self, project: Project, slide_name: str = "") -> None:
        self._slides: dict[str, list[Slide]] = defaultdict(list)
        for slide in project.slides.all():
            for key in image_keys(slide.name):
                self._slides[key].append(slide)
            for stem in {slide.name, Path(slide.name).stem}:  # as exports name the file of a very long name
                self._slides[name_key(shortened_stem(stem))].append(slide)
        self.given = self._find([name_key(slide_name)], slide_name) if slide_name else None

    def read_file(
        self, file: Path, class_map: Mapping[str, str], notes: list[str]
    ) -> list[tuple[Slide, AnnotationSet]]:
        """Each slide that the file is about, with its annotations."""
        if not file.is_file():
            raise CoverslipError("there is no such file")
        if not self._may_name_images(file):  # then it need not be parsed to learn that it has no slide
            slide = self._slide_for_file(file)
            if name_key(file.name) == name_key(slide.name) and file_sha256(file) == slide.sha256:
                return []  # the slide itself, which lies in one folder with its annotations
        annotation_sets = file_reader.read(file, file_limits(), class_map)
        notes += unread_member_notes(file, annotation_sets)
        if len(annotation_sets) != 1 or annotation_sets[0].image:
            return self._match_images(file, annotation_sets, notes)
        [annotation_set] = annotation_sets
        slide = self._slide_for_file(file, annotation_set.image_hint)
        hinted = self._slides.get(name_key(annotation_set.image_hint), [slide])
        if slide not in hinted:
            annotation_set.report.remarks.append("Inside, it names another slide. Check that it is on the right one.")
        return [(slide, annotation_set)]

    def _may_name_images(self, file: Path) -> bool:
        try:
            return file_reader.may_name_images(file, file_limits())
        except UnknownFormat as error:
            if self.candidates_for(file):
                raise
            raise NoSuchSlide(str(error)) from error

    def _slide_for_file(self, file: Path, image_hint: str = "") -> Slide:
        hinted_keys = image_keys(image_hint) if image_hint else []
        return self.given or self._find([*file_keys(file), *hinted_keys], containers.unpacked_name(file).stem)

    def candidates_for(self, file: Path) -> list[Slide]:
        """The slides that a file may be about, going by its name alone."""
        if self.given:
            return [self.given]
        slides = []
        for key in file_keys(file):
            slides += self._slides.get(key, [])
        return slides

    def _match_images(
        self, file: Path, annotation_sets: list[AnnotationSet], notes: list[str]
    ) -> list[tuple[Slide, AnnotationSet]]:
        if self.given and len(annotation_sets) == 1:
            return [(self.given, annotation_sets[0])]
        matched: dict[Slide, AnnotationSet] = {}
        unmatched = []
        for annotation_set in annotation_sets:
            slide = self._slide_for_image(annotation_set.image)
            if slide is None:
                unmatched.append(annotation_set)
            elif slide in matched:
                raise CoverslipError(f"two of its images fit the slide {slide.name}; give them different names")
            else:
                matched[slide] = annotation_set
        names = listed(annotation_set.image for annotation_set in unmatched) or "none"
        if not matched:
            where = "given" if self.given else "in the project"
            raise NoSuchSlide(f"no slide {where} has its images' names ({names})")
        if unmatched:
            shapes = counted(sum(len(annotation_set.items) for annotation_set in unmatched), "shape")
            notes.append(f"{file.name}: {shapes} on {counted(len(unmatched), 'other image')} left out ({names}).")
        return list(matched.items())

    def _slide_for_image(self, image: str) -> Slide | None:
        """None if no slide has that name, or if another one was given."""
        try:
            slide = self._find(image_keys(image), image)
        except NoSuchSlide:
            return None
        if self.given and slide != self.given:
            return None
        return slide

    def _find(self, keys: list[str], name: str) -> Slide:
        for key in keys:
            slides = self._slides.get(key, [])
            if len(slides) == 1:
                return slides[0]
            if slides:
                names = listed(slide.name for slide in slides)
                raise CoverslipError(f"'{name}' fits several slides ({names}); name the one with --slide")
        raise NoSuchSlide(f"no slide in the project is named '{name}'")


def unread_member_notes(file: Path, annotation_sets: list[AnnotationSet]) -> list[str]:
    """A sentence that names the files in a zip that were not read, if there are any."""
    if not annotation_sets or not annotation_sets[0].unread:
        return []
    return [storable_text(f"{file.name}: these files in it are not used: {', '.join(annotation_sets[0].unread)}.")]


def report_notes(file: Path, annotation_set: AnnotationSet) -> list[str]:
    """Sentences on what was repaired or left out, each starting with the file's name."""
    where = f"{file.name}, {annotation_set.image}" if annotation_set.image else file.name
    return [storable_text(f"{where}: {sentence}") for sentence in annotation_set.report.sentences()]
