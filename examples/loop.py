"""Upload slides, outline them, train, and fetch the model's calls and findings, all through the REST API.

    COVERSLIP_TOKEN=... python loop.py http://127.0.0.1:8000 PROJECT_ID FOLDER

FOLDER holds images, and `outlines.json`: for some of their names, a list of GeoJSON polygons of the first target.
The HTTP client, httpx2, is installed with Coverslip.
"""

import json
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import httpx2

IMAGE_SUFFIXES = (".png", ".jpg", ".tif", ".svs")
UNFINISHED = ("queued", "running")

url = sys.argv[1]
project = f"projects/{sys.argv[2]}"
folder = Path(sys.argv[3])
token = {"Authorization": f"Token {os.environ['COVERSLIP_TOKEN']}"}
client = httpx2.Client(base_url=f"{url}/api/", headers=token, timeout=600)


def call(method: str, path: str, **options: Any) -> Any:
    response = client.request(method, path, **options)
    if response.is_error:
        sys.exit(f"{method} {path}: {response.text}")
    return response.json()


def wait(job: dict[str, Any]) -> dict[str, Any]:
    path = f"jobs/{job['id']}/"
    job = call("GET", path)
    while job["state"] in UNFINISHED:
        time.sleep(0.5)
        job = call("GET", path)
    if job["state"] != "done" or job["result"].get("failed"):
        sys.exit(f"{job['title']}: {job['cause'] or job['result'] or job['state']}")
    return job


def slides() -> list[dict[str, Any]]:
    return list(call("GET", f"{project}/slides/", params={"page_size": 2000})["results"])


def draw(slide: dict[str, Any], **shape: Any) -> None:
    call("PUT", f"slides/{slide['id']}/shapes/{uuid.uuid4()}/", json={"base_version": 0, **shape})


images = [path for path in folder.iterdir() if path.suffix in IMAGE_SUFFIXES]
for image in sorted(images):
    with image.open("rb") as file:
        wait(call("POST", f"{project}/slides/", files={"files": file}))

classes = call("GET", f"{project}/classes/")["results"]
target_id = next(shape_class["id"] for shape_class in classes if shape_class["is_target"])
outlines = json.loads((folder / "outlines.json").read_text())
for slide in slides():
    if slide["name"] not in outlines or slide["state"] != "new":
        continue
    for polygon in outlines[slide["name"]]:
        draw(slide, kind="outline", class_id=target_id, geometry=polygon)
    right = slide["width"]
    bottom = slide["height"]
    whole = {"type": "Polygon", "coordinates": [[[0, 0], [right, 0], [right, bottom], [0, bottom], [0, 0]]]}
    draw(slide, kind="reviewed", geometry=whole)  # all the rest is background

new_round = call("POST", f"{project}/rounds/", json={"preset": "quick"})
result = wait(new_round["job"])["result"]
print(f"Version {result['version']}. {result['summary']}")

while any(job["state"] in UNFINISHED for job in call("GET", f"{project}/jobs/")["results"]):
    time.sleep(0.5)  # the slides are predicted after the round
for slide in slides():
    print(slide["name"], slide["call"], slide["score"])

export = wait(call("POST", f"{project}/prediction-exports/"))
download = client.get(f"jobs/{export['id']}/download/")
download.raise_for_status()
(folder / "predictions.zip").write_bytes(download.content)
