"""Finding annotation files, and matching each to its slide by name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from django.conf import settings

from annotations.formats import file_reader
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationSet, SlideFrame
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.storage.files import file_sha256, files_under, shortened_stem, storable_text
from coverslip.wording import counted, listed

MASK_ENDINGS = (".mask", "_mask", "-mask")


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
    x, y = slide.bounds[:2]
    original = slide.folder / "original" / slide.name
    return SlideFrame(slide.name, slide.width, slide.height, (x, y), slide.mpp, slide.planes, original)


def reader_frame(path: Path, reader: SlideReader) -> SlideFrame:
    return SlideFrame(storable_text(path.name), reader.width, reader.height, reader.bounds[:2], reader.mpp, path=path)


def annotation_files(paths: Iterable[Path]) -> list[Path]:
    """The given files and the annotation files in the given folders, each once."""
    files: list[Path] = []
    for path in paths:
        files += files_under(path, file_reader.SUFFIXES)
    if not files:
        raise CoverslipError("There are no annotation files: GeoJSON, COCO, ASAP or ImageScope XML, NDPA or masks.")
    return list(dict.fromkeys(files))


def image_keys(name: str) -> list[str]:
    """The keys by which an annotation file may name an image: its whole name, and then its stem."""
    return list(dict.fromkeys([name_key(name), name_key(Path(name).stem)]))


def file_keys(path: Path) -> list[str]:
    """The keys of the images that a file may be named after: its stem, and that without a mask's ending."""
    key = name_key(path.stem)
    for ending in MASK_ENDINGS:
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
        if file_reader.is_coco(file, file_limits()):
            return self._read_coco(file, notes)
        slide = self.given or self._find(file_keys(file), file.stem)
        if name_key(file.name) == name_key(slide.name) and file_sha256(file) == slide.sha256:
            return []  # the slide itself, which lies in one folder with its annotations
        return [(slide, annotation_set) for annotation_set in file_reader.read(file, file_limits(), class_map)]

    def candidates_for(self, file: Path) -> list[Slide]:
        """The slides that a file may be about, going by its name alone."""
        if self.given:
            return [self.given]
        slides = []
        for key in file_keys(file):
            slides += self._slides.get(key, [])
        return slides

    def _read_coco(self, file: Path, notes: list[str]) -> list[tuple[Slide, AnnotationSet]]:
        annotation_sets = file_reader.read(file, file_limits())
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


def report_notes(file: Path, annotation_set: AnnotationSet) -> list[str]:
    """Sentences on what was repaired or left out, each starting with the file's name."""
    where = f"{file.name}, {annotation_set.image}" if annotation_set.image else file.name
    return [storable_text(f"{where}: {sentence}") for sentence in annotation_set.report.sentences()]
