"""How fast slides are indexed for finding similar places, and what a search of 700 full indexes costs.

python -m benchmarks.similar_speed HOME    (a new folder)

The slide is a synthetic mosaic of fungi-tissue's training tiles, all of it tissue. The other 699 are hard links to its
files, so the search reads from the page cache.
"""

import argparse
import os
import resource
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from benchmarks.cells import manifest_rows
from benchmarks.harness import FUNGI, NOMINAL_MPP, coverslip, environment_for, report
from benchmarks.similar_places import SUBJECTS, first_places, is_long, objects_in
from coverslip_site.startup import set_up_django

SLIDES = 700
TILES_ACROSS = 16
TILES = 320
LEVEL = -1


def import_mosaic(home: Path, files: list[str]) -> None:
    tiles = [pyvips.Image.new_from_file(str(FUNGI / "images" / file))[:3] for file in np.resize(files, TILES)]
    coverslip(home, "create-project", "similar", "--template", "cells", "--classes", "wanted")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mosaic.tif"
        mosaic = pyvips.Image.arrayjoin(tiles, across=TILES_ACROSS)
        mosaic.tiffsave(str(path), tile=True, tile_width=256, tile_height=256, pyramid=True, compression="jpeg", Q=85)
        coverslip(home, "import-slides", "similar", path, "--mpp", NOMINAL_MPP)


def add_copies(slide: Any) -> None:
    for number in range(1, SLIDES):
        copy = slide.project.slides.get(pk=slide.pk)
        copy.pk = None
        copy.sha256 = f"{number:064x}"
        copy.save()
        shutil.copytree(slide.folder, copy.folder, copy_function=os.link)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    home = parser.parse_args().home
    hyphae = {row["file"]: objects_in(SUBJECTS["hyphae"], row["file"]) for row in manifest_rows(FUNGI, "train")}
    files = sorted(hyphae, key=lambda file: not any(map(is_long, hyphae[file])))
    import_mosaic(home, files)
    os.environ.update(environment_for(home))
    set_up_django()
    from coverslip.accounts.models import User
    from coverslip.jobs.waiting import wait_for
    from coverslip.slides.models import Slide
    from training.assist.similar.encoder import load_encoder
    from training.assist.similar.scheduling import request_index

    slide = Slide.objects.get()
    load_encoder()
    request_index(slide.project, LEVEL)
    started = time.perf_counter()
    started_processor = time.process_time()
    wait_for(slide.project.jobs.latest("id"))
    gigapixels = slide.width * slide.height / 1e9
    seconds = (time.perf_counter() - started) / gigapixels
    processor_seconds = (time.process_time() - started_processor) / gigapixels
    index_bytes = sum(path.stat().st_size for path in (slide.folder / "cache").rglob("*.safetensors"))

    add_copies(slide)
    user = User.objects.create(username="benchmark", is_superuser=True)
    example = next(filter(is_long, hyphae[files[0]]))
    peak_before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    started = time.perf_counter()
    _, search_processor_seconds = first_places(slide, example, "outline", user)
    report(
        seconds_for_a_gigapixel_of_tissue=round(seconds),
        processor_seconds_for_a_gigapixel_of_tissue=round(processor_seconds),
        index_megabytes=round(index_bytes / 1e6, 1),
        search_seconds=round(time.perf_counter() - started, 1),
        search_processor_seconds=round(search_processor_seconds, 1),
        peak_mb_after_indexing=round(peak_before / 1024),
        peak_mb_after_searching=round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
    )


if __name__ == "__main__":
    main()
