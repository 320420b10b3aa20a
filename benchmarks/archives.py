"""An archive of 100,000 synthetic shapes out and in again, and tables just over the limit of votes.

python -m benchmarks.archives
"""

import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import coverslip, coverslip_with_capped_memory, processor_seconds, report

SHAPES = 100_000
VERTICES = 20
SIDE_PX = 4000
VOTES = 5_000_001


def write_slide(folder: Path) -> None:
    Image.new("RGB", (SIDE_PX, SIDE_PX), "pink").save(folder / "slide.png")
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    angles = np.append(angles, 0)  # closes the ring
    circle = 4 * np.column_stack([np.cos(angles), np.sin(angles)])
    centres = np.random.default_rng(0).uniform(9, SIDE_PX - 9, (SHAPES, 1, 2))
    features = []
    for ring in (centres + circle).round(2).tolist():
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "geometry": geometry, "properties": {"name": "tinea"}})
    (folder / "slide.geojson").write_text(json.dumps(features))


def timed(home: Path, *arguments: object) -> dict[str, float]:
    before = processor_seconds()
    run = coverslip(home, *arguments)
    assert f"{SHAPES:,} shapes" in run.result["summary"]
    return {"seconds": run.seconds, "processor_seconds": round(processor_seconds() - before, 1), "peak_mb": run.peak_mb}


def archive(folder: Path) -> dict[str, dict[str, float]]:
    home = folder / "a"
    coverslip(home, "create-project", "p", "--template", "nail-histology")
    coverslip(home, "import-slides", "p", folder / "slide.png")
    coverslip(home, "import-annotations", "p", folder / "slide.geojson")
    return {
        "export-project": timed(home, "export-project", "p", "--slides", "--out", folder / "p.zip"),
        "import-project": timed(home, "import-project", folder / "p.zip", "--name", "q"),
    }


def write_votes(path: Path, readers_in_a_row: int) -> None:
    with path.open("w") as file:
        if readers_in_a_row == 1:
            file.write("case,reader,answer\n")
            file.writelines(f"case {vote // 10},reader {vote % 10},positive\n" for vote in range(VOTES))
        else:
            readers = "".join(f",reader {number}" for number in range(readers_in_a_row))
            answers = ",positive" * readers_in_a_row
            cases = VOTES // readers_in_a_row + 1
            file.write(f"case{readers}\n")
            file.writelines(f"{case}{answers}\n" for case in range(cases))


def refusal(folder: Path, readers_in_a_row: int) -> dict[str, float]:
    table = folder / "votes.csv"
    write_votes(table, readers_in_a_row)
    started = time.perf_counter()
    before = processor_seconds()
    process = coverslip_with_capped_memory(folder / "a", "agreement", table)
    seconds = time.perf_counter() - started
    assert "over the limit of 5,000,000 votes" in process.stderr, process.stderr
    return {"seconds": round(seconds, 1), "processor_seconds": round(processor_seconds() - before, 1)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with ProcessPoolExecutor(1) as pool:  # or the commands would inherit the peak memory of making the shapes
            pool.submit(write_slide, scratch).result()
        report(archive=archive(scratch), row_for_a_vote=refusal(scratch, 1), column_for_a_reader=refusal(scratch, 10))
