"""Each format's way of writing a list of rings of one class, spelt out here apart from the product's writers."""

import io
import json
import zipfile

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

NAME = "Hyphä & <Co>"


def _escaped(name):
    return name.replace("&", "&amp;").replace("<", "&lt;")


def geojson(rings, name=NAME):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]]},
            "properties": {"classification": {"name": name}},
        }
        for ring in rings
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)


def coco(rings, name=NAME):
    flat = [[value for vertex in ring for value in vertex] for ring in rings]
    document = {
        "images": [{"id": 0, "file_name": "slide.png"}],
        "categories": [{"id": 0, "name": name}],
        "annotations": [{"image_id": 0, "category_id": 0, "segmentation": [each]} for each in flat],
    }
    return json.dumps(document, ensure_ascii=False)


def asap(rings, name=NAME):
    annotations = "".join(
        f'<Annotation Type="Polygon" PartOfGroup="{_escaped(name)}"><Coordinates>'
        + "".join(f'<Coordinate Order="{order}" X="{x}" Y="{y}"/>' for order, (x, y) in enumerate(ring))
        + "</Coordinates></Annotation>"
        for ring in rings
    )
    return f"<ASAP_Annotations><Annotations>{annotations}</Annotations></ASAP_Annotations>"


def aperio_region(ring, attributes='Type="0"'):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in ring)
    return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"


def aperio_layers(*layers):
    inner = "".join(
        f"<Annotation {attributes}><Regions>{regions}</Regions></Annotation>" for attributes, regions in layers
    )
    return f'<Annotations MicronsPerPixel="0.25">{inner}</Annotations>'


def aperio(rings, name=NAME):
    return aperio_layers((f'Id="1" Name="{_escaped(name)}"', "".join(map(aperio_region, rings))))


def ndpa_views(*annotations):
    views = "".join(f'<ndpviewstate id="1"><x>7</x><y>7</y>{each}</ndpviewstate>' for each in annotations)
    return f"<annotations>{views}</annotations>"


def ndpa_freehand(ring, more="<closed>1</closed>"):
    points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in ring)
    return f'<annotation type="freehand" color="#FF0000">{more}<pointlist>{points}</pointlist></annotation>'


def ndpa(rings):
    return ndpa_views(*map(ndpa_freehand, rings))


def halo_region(ring, attributes='Type="Polygon"'):
    vertices = "".join(f'<V X="{x}" Y="{y}" />' for x, y in ring)
    return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"


def halo_layer(regions, name=NAME):
    layer = f'<Annotation Name="{_escaped(name)}" LineColor="255"><Regions>{regions}</Regions></Annotation>'
    return f"<Annotations>{layer}</Annotations>"


def halo(rings, name=NAME):
    return halo_layer("".join(halo_region([*ring, ring[0]]) for ring in rings), name)


def voc_objects(*contents, name=NAME, image="slide.png"):
    objects = "".join(f"<object><name>{_escaped(name)}</name>{content}</object>" for content in contents)
    return f"<annotation><filename>{image}</filename>{objects}</annotation>"


def voc_box(left, top, right, bottom):
    return f"<bndbox><xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>"


def voc(rings, name=NAME):
    polygons = ["".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in ring) for ring in rings]
    return voc_objects(*(f"<polygon>{points}</polygon>" for points in polygons), name=name)


def cvat_image(shapes, image="slide.png"):
    return f'<annotations><version>1.1</version><image id="0" name="{image}">{shapes}</image></annotations>'


def cvat(rings, name=NAME):
    points = [";".join(f"{x},{y}" for x, y in ring) for ring in rings]
    return cvat_image("".join(f'<polygon label="{_escaped(name)}" points="{text}" z_order="0"/>' for text in points))


def labelme(rings, name=NAME):
    shapes = [{"label": name, "points": ring, "group_id": None, "shape_type": "polygon"} for ring in rings]
    return json.dumps({"shapes": shapes, "imagePath": "slide.png"}, ensure_ascii=False)


def via_regions(*regions):
    listed = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    return json.dumps({"slide.png9": {"filename": "slide.png", "regions": listed}}, ensure_ascii=False)


def via(rings, name=NAME):
    regions = []
    for ring in rings:
        xs, ys = zip(*ring, strict=True)
        regions.append(({"name": "polygon", "all_points_x": xs, "all_points_y": ys}, {"finding": name}))
    return via_regions(*regions)


def histomics(rings, name=NAME):
    elements = []
    for ring in rings:
        elements.append({"type": "polyline", "closed": True, "points": [[*xy, 0] for xy in ring], "group": name})
    return json.dumps([{"annotation": {"name": "Session 1", "elements": elements}}], ensure_ascii=False)


def yolo(rings):
    """For an image of 1,000 x 1,000 pixels."""
    lines = []
    for ring in rings:
        values = np.ravel([*ring, ring[0]]) / 1000
        lines.append(" ".join(map(str, [0, *values])))
    return "\n".join(lines)


def roi(ring, name=NAME, **fields):
    selection = ImagejRoi.frompoints(np.array(ring, float), name=name)
    selection.roitype = ROI_TYPE.POLYGON
    for field, value in fields.items():
        setattr(selection, field, value)
    return selection.tobytes()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def roi_set(rings, name=NAME):
    return zipped({f"{number}.roi": roi(ring, name) for number, ring in enumerate(rings)})


SAMPLES = {
    "slide.geojson": geojson,
    "coco.json": coco,
    "asap.xml": asap,
    "aperio.xml": aperio,
    "slide.ndpi.ndpa": ndpa,
    "halo.annotations": halo,
    "voc.xml": voc,
    "cvat.xml": cvat,
    "labelme.json": labelme,
    "via.json": via,
    "histomics.json": histomics,
}


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return folder / name
