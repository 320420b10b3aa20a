"""The counter's time for a synthetic field of five planes and 1600 x 1200 px, and its memory over many fields.

python -m benchmarks.counter_speed HOME    # after benchmarks.counter simulated HOME
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import django
import pyvips

from benchmarks.harness import Measured, coverslip, environment_for, report
from coverslip_site.demo.stacks import make_stack

FIELD_WIDTH = 1600
FIELD_HEIGHT = 1200
FEW_FIELDS = 36  # enough to fill the caches of open slides and tiles
MANY_FIELDS = 72
DISTINCT_FIELDS = 3
REPEATS = 3
FIELDS_ACROSS_SCAN = (4, 8)


def write_fields(home: Path) -> list[Path]:
    """The files of the synthetic fields. They are written unless the home has them already."""
    folder = home / "synthetic-large"
    paths = [folder / f"synthetic-{number:02}.tif" for number in range(MANY_FIELDS)]
    if paths[-1].exists():
        return paths
    folder.mkdir(exist_ok=True)
    stacks = []
    for seed in range(3000, 3000 + DISTINCT_FIELDS):
        stacks.append(make_stack(seed, fungi=30, debris=50, width=FIELD_WIDTH, height=FIELD_HEIGHT))
    for number, path in enumerate(paths):
        stacks[number % DISTINCT_FIELDS].save(path)
    return paths


def import_fields(home: Path, fields: Sequence[Path]) -> None:
    marker = home / "speed.imported"
    if marker.exists():
        return
    coverslip(home, "create-project", "speed", "--template", "focal-stack")
    coverslip(home, "import-slides", "speed", *fields)
    marker.touch()


def predict(home: Path, files: Sequence[Path], version: int) -> Measured:
    return coverslip(home, "predict", "five", *files, "--out", home / "out" / "speed", "--model", version)


def time_imported_fields(home: Path, version: int) -> dict[str, float]:
    """The time from reading a project's slide to its named findings and its score, with the model already loaded."""
    os.environ.update(environment_for(home), DJANGO_SETTINGS_MODULE="coverslip_site.settings")
    django.setup()
    from coverslip.projects.lifecycle import find_project
    from training.methods.data import SlideImage
    from training.methods.inference.scan import Scan
    from training.versions.cards import find_version, load_version

    model = load_version(find_version(find_project("five"), version))
    wall_seconds = []
    processor_seconds = []
    for slide in find_project("speed").slides.all():
        for _ in range(REPEATS):
            with tempfile.TemporaryDirectory() as folder:
                wall_start = time.perf_counter()
                processor_start = time.process_time()
                scan = Scan(model, SlideImage(slide.path, slide.width, slide.height), Path(folder))
                list(scan.regions(scan.cells))
                scan.finish()
                wall_seconds.append(time.perf_counter() - wall_start)
                processor_seconds.append(time.process_time() - processor_start)
    return {
        "median_seconds": round(statistics.median(wall_seconds), 3),
        "processor_seconds": round(statistics.median(processor_seconds), 3),
    }


def time_large_scan(home: Path, field: Path, across: int, version: int) -> dict[str, float]:
    """Predicts on a pyramid that repeats one plane of a field `across` times in each direction."""
    scan = home / f"synthetic-scan-{across}.tif"
    if not scan.exists():
        plane = pyvips.Image.tiffload(str(field), page=2).colourspace("srgb").replicate(across, across)
        plane.tiffsave(str(scan), tile=True, pyramid=True, compression="jpeg", Q=90)
    run = predict(home, [scan], version)
    return {"count": run.result["files"][0]["count"], "seconds": run.seconds, "peak_mb": run.peak_mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--versions", type=int, nargs="+", default=[2, 3], help="standard and paper")
    options = parser.parse_args()
    home = options.home
    first_version = options.versions[0]
    fields = write_fields(home)
    import_fields(home, fields[:DISTINCT_FIELDS])
    few = predict(home, fields[:FEW_FIELDS], first_version)
    many = predict(home, fields, first_version)
    by_version = {f"version_{version}": time_imported_fields(home, version) for version in options.versions}
    scans = {}
    for across in FIELDS_ACROSS_SCAN:
        size = f"{across * FIELD_WIDTH} x {across * FIELD_HEIGHT}"
        scans[size] = time_large_scan(home, fields[0], across, first_version)
    report(
        **by_version,
        predict_seconds_for_each_further_file=round((many.seconds - few.seconds) / (MANY_FIELDS - FEW_FIELDS), 2),
        predict_peak_mb={FEW_FIELDS: few.peak_mb, MANY_FIELDS: many.peak_mb},
        scans=scans,
    )


if __name__ == "__main__":
    main()
