"""Each format's way of writing a list of rings of one class, spelt out here apart from the product's writers."""

import json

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


SAMPLES = {
    "slide.geojson": geojson,
    "coco.json": coco,
    "asap.xml": asap,
    "aperio.xml": aperio,
    "slide.ndpi.ndpa": ndpa,
}


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_text(text, encoding=encoding)
    return folder / name
