"""Annotation formats that are known but not read, so that a refusal can name them and the way out."""

from collections.abc import Callable

from coverslip.errors import CoverslipError

READ_FORMATS = (
    "QuPath's GeoJSON, ASAP, ImageScope, HALO, NDP.view, COCO, Pascal VOC, YOLO, CVAT, LabelMe, VIA, HistomicsUI, "
    "ImageJ's ROIs and masks"
)
AS_COCO = "Export the annotations as COCO"
AS_GEOJSON = "Export the annotations as GeoJSON"
AS_MASK = "Save the labels as a PNG or TIFF mask"
UNPACK = "Unpack it first"

BY_SUFFIX = {
    ".qpdata": ("QuPath's own data file", "In QuPath, choose File > Export objects as GeoJSON"),
    ".qpproj": ("a QuPath project", "In QuPath, choose File > Export objects as GeoJSON for each image"),
    ".mld": ("a Visiopharm layer file", AS_MASK),
    ".cz": ("a ZEN graphics file", AS_MASK),
    ".sqlite": ("a database, such as SlideRunner's", AS_COCO),
    ".shp": ("a shapefile", AS_GEOJSON),
    ".npy": ("a NumPy array, such as Cellpose's", "Save the labels as a PNG mask or as ImageJ ROIs"),
    ".mat": ("a MATLAB file", AS_MASK),
    ".ilp": ("an ilastik project", AS_MASK),
    ".nii": ("a NIfTI volume", AS_MASK),
    ".nrrd": ("an NRRD volume", AS_MASK),
    ".7z": ("a 7-Zip archive", UNPACK),
    ".rar": ("a RAR archive", UNPACK),
    ".tar": ("a tar archive", UNPACK),
    ".tgz": ("a tar archive", UNPACK),
}
BY_JSON_KEYS = {
    ("from_name", "result"): ("Label Studio's JSON", AS_COCO),
    ("annotation_id", "lead_time"): ("Label Studio's JSON", AS_COCO),
    ("classTitle",): ("Supervisely's JSON", AS_COCO),
    ("schema_ref", "annotations"): ("V7 Darwin's JSON", AS_COCO),
    ("data_row", "projects"): ("Labelbox's JSON", AS_COCO),
    ("vid", "xy"): ("a project of VIA 3", "Export the annotations as COCO, or use VIA 2"),
    ("location", "term"): ("Cytomine's JSON", AS_GEOJSON),
    ("selector", "target"): ("W3C Web Annotations, such as Annotorious'", AS_GEOJSON),
    ("image", "annotations", "coordinates"): ("Create ML's JSON", AS_COCO),
    ("nuc", "contour"): ("HoVer-Net's JSON", AS_GEOJSON),
}
BY_XML_ROOT = {
    "session": ("a session of Sedeen Viewer", "Export the annotations in Aperio's format"),
    "CellCounter_Marker_File": ("a file of ImageJ's Cell Counter", "Save the points as an ImageJ ROI"),
    "OME": ("OME-XML", "Open it in QuPath, and export the objects as GeoJSON"),
    "ImageData": ("a file for Leica's laser microdissection", AS_GEOJSON),
    "svg": ("an SVG drawing", AS_MASK),
}
BY_COLUMN = {
    "region_shape_attributes": ("VIA's CSV", "In VIA, choose Annotation > Export Annotations (as json)"),
    "xmin": ("a table of boxes", "Export the annotations as COCO or Pascal VOC"),
    "centroid x": ("a table of QuPath's measurements", "In QuPath, choose File > Export objects as GeoJSON"),
}


class UnknownFormat(CoverslipError):
    """The file is in no format that is read."""


class OtherFormat(UnknownFormat):
    """The file is in a known format that holds annotations, or may hold them, but is not read."""


def refuse_by_suffix(suffix: str) -> None:
    if suffix in BY_SUFFIX:
        raise _known(*BY_SUFFIX[suffix])


def refuse_by_json_keys(has_key: Callable[[str], bool]) -> None:
    for keys, description in BY_JSON_KEYS.items():
        if all(map(has_key, keys)):
            raise _known(*description)


def xml_refusal(root: str) -> UnknownFormat:
    name = root.rpartition("}")[2]  # without its namespace
    if name in BY_XML_ROOT:
        return _known(*BY_XML_ROOT[name])
    return unknown(f"it is XML that begins with <{name[:40]}>, which is in no known format")


def text_refusal(first_line: str) -> UnknownFormat:
    for column, description in BY_COLUMN.items():
        if column in first_line.casefold():
            return _known(*description)
    return unknown("it is in no known format of annotations")


def unknown(cause: str) -> UnknownFormat:
    return UnknownFormat(f"{cause}. These are read: {READ_FORMATS}")


def _known(name: str, way_out: str) -> OtherFormat:
    return OtherFormat(f"it is {name}, which is not read. {way_out}")
