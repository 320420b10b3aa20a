"""The counter's time for a synthetic field of five planes and 1600 x 1200 px, and its memory over many fields.

python -m benchmarks.counter_speed HOME    # after benchmarks.counter simulated HOME
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import django
import pyvips

from benchmarks.harness import coverslip, environment_for, report
from coverslip_site.demo.stacks import make_stack

# By the smaller number, the caches of open slides and tiles are full.
FEW, MANY, DIFFERENT = 36, 72, 3
FIELDS_ACROSS = (4, 8)


def imported_fields(home: Path, version: int) -> dict[str, float]:
    """From reading a slide of a project to its named findings and its score, with the model already loaded."""
    os.environ.update(environment_for(home), DJANGO_SETTINGS_MODULE="coverslip_site.settings")
    django.setup()
    from coverslip.projects.lifecycle import find_project
    from training.methods.data import SlideImage
    from training.methods.inference.scan import Scan
    from training.versions.cards import find_version, load_version

    model, seconds = load_version(find_version(find_project("five"), version)), []
    for slide in find_project("speed").slides.all():
        for _ in range(3):
            with tempfile.TemporaryDirectory() as folder:
                started = time.perf_counter(), time.process_time()
                scan = Scan(model, SlideImage(slide.path, slide.width, slide.height), Path(folder))
                list(scan.regions(scan.cells))
                scan.finish()
                seconds.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, processor = (round(statistics.median(each), 3) for each in zip(*seconds, strict=True))
    return {"median_seconds": wall, "processor_seconds": processor}


def large_scan(home: Path, field: Path, across: int, version: int) -> dict[str, float]:
    """One plane of a field, repeated into a pyramid."""
    if not (scan := home / f"synthetic-scan-{across}.tif").exists():
        plane = pyvips.Image.tiffload(str(field), page=2).colourspace("srgb").replicate(across, across)
        plane.tiffsave(str(scan), tile=True, pyramid=True, compression="jpeg", Q=90)
    done = coverslip(home, "predict", "five", scan, "--out", home / "out" / "speed", "--model", version)
    return {"count": done.result["files"][0]["count"], "seconds": done.seconds, "peak_mb": done.peak_mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--versions", type=int, nargs="+", default=[2, 3], help="standard and paper")
    options = parser.parse_args()
    home, folder = options.home, options.home / "synthetic-large"
    fields = [folder / f"synthetic-{number:02}.tif" for number in range(MANY)]
    if not fields[-1].exists():
        folder.mkdir(exist_ok=True)
        stacks = [make_stack(3000 + seed, fungi=30, debris=50, width=1600, height=1200) for seed in range(DIFFERENT)]
        for number, path in enumerate(fields):
            stacks[number % DIFFERENT].save(path)
    if not (done := home / "speed.imported").exists():
        coverslip(home, "create-project", "speed", "--template", "focal-stack")
        coverslip(home, "import-slides", "speed", *fields[:DIFFERENT])
        done.touch()
    few, many = (
        coverslip(
            home, "predict", "five", *fields[:count], "--out", home / "out" / "speed", "--model", options.versions[0]
        )
        for count in (FEW, MANY)
    )
    report(
        **{f"version_{version}": imported_fields(home, version) for version in options.versions},
        predict_seconds_for_each_further_file=round((many.seconds - few.seconds) / (MANY - FEW), 2),
        predict_peak_mb={FEW: few.peak_mb, MANY: many.peak_mb},
        scans={f"{n * 1600} x {n * 1200}": large_scan(home, fields[0], n, options.versions[0]) for n in FIELDS_ACROSS},
    )


if __name__ == "__main__":
    main()
