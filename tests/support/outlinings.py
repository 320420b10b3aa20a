"""An outlining that waits to be confirmed, for tests that walk every page and load no network."""

import shapely

from annotations.import_export.models import AnnotationImport
from annotations.shapes.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.slides.models import Slide
from training.assist.outline.bulk import TITLE, OutliningPreview, PreviewedSlide, Sample


def previewed_outlining(slide: Slide, by: User) -> AnnotationImport:
    sample = Sample(
        slide_id=slide.pk,
        plane=None,
        class_id=slide.project.classes.latest("id").pk,
        mark=to_geojson(shapely.Point(5, 5)),
        outline=to_geojson(shapely.box(1, 1, 9, 9)),
    )
    view = PreviewedSlide(slide_id=slide.pk, edits=slide.edits, marks=1)
    preview = OutliningPreview(views=[view], failed=[], class_id=None, samples=[sample])
    imports = slide.project.annotation_imports
    return imports.create(title=TITLE, paths=[], is_outlining=True, preview=preview, created_by=by)
