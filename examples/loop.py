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

url, project, folder = sys.argv[1], f"projects/{sys.argv[2]}", Path(sys.argv[3])
token = {"Authorization": f"Token {os.environ['COVERSLIP_TOKEN']}"}
client = httpx2.Client(base_url=f"{url}/api/", headers=token, timeout=600)


def call(method: str, path: str, **options: Any) -> Any:
    answer = client.request(method, path, **options)
    if answer.is_error:
        sys.exit(f"{method} {path}: {answer.text}")
    return answer.json()


def wait(job: dict[str, Any]) -> dict[str, Any]:
    while (job := call("GET", f"jobs/{job['id']}/"))["state"] in ("queued", "running"):
        time.sleep(0.5)
    if job["state"] != "done" or job["result"].get("failed"):
        sys.exit(f"{job['title']}: {job['cause'] or job['result'] or job['state']}")
    return job


def slides() -> list[dict[str, Any]]:
    return list(call("GET", f"{project}/slides/", params={"page_size": 2000})["results"])


for image in sorted(path for path in folder.iterdir() if path.suffix in (".png", ".jpg", ".tif", ".svs")):
    with image.open("rb") as file:
        wait(call("POST", f"{project}/slides/", files={"files": file}))

target = next(each["id"] for each in call("GET", f"{project}/classes/")["results"] if each["is_target"])
outlines = json.loads((folder / "outlines.json").read_text())
for slide in (each for each in slides() if each["name"] in outlines and each["state"] == "new"):
    right, bottom = slide["width"], slide["height"]
    whole = {"type": "Polygon", "coordinates": [[[0, 0], [right, 0], [right, bottom], [0, bottom], [0, 0]]]}
    shapes = [{"kind": "outline", "class_id": target, "geometry": each} for each in outlines[slide["name"]]]
    for shape in (*shapes, {"kind": "reviewed", "geometry": whole}):  # reviewed: all the rest is background
        call("PUT", f"slides/{slide['id']}/shapes/{uuid.uuid4()}/", json={"base_version": 0, **shape})

result = wait(call("POST", f"{project}/rounds/", json={"preset": "quick"})["job"])["result"]
print(f"Version {result['version']}. {result['summary']}")

while any(job["state"] in ("queued", "running") for job in call("GET", f"{project}/jobs/")["results"]):
    time.sleep(0.5)  # the slides are predicted after the round
for slide in slides():
    print(slide["name"], slide["call"], slide["score"])

export = wait(call("POST", f"{project}/prediction-exports/"))
(folder / "predictions.zip").write_bytes(client.get(f"jobs/{export['id']}/download/").raise_for_status().content)
