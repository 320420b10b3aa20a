"""Running a stranger's model once in a subprocess with limited memory and time, before it is imported."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.sources import Source
from training.methods.data import SlideImage
from training.methods.inference.card import read_card
from training.methods.inference.loader import load_model
from training.methods.inference.scan import Scan
from training.methods.interface import Found

IMAGE_PX = 256
MAX_MEMORY_BYTES = 6 * 2**30
MAX_CPU_SECONDS = 120  # for each model


def check_models_in_sandbox(folders: Sequence[Path]) -> None:
    """Raise unless each model loads and predicts a small image within the limits.

    Only a method knows what the sizes in its plans mean, so this is the one check of them that holds for all methods.
    """
    if not folders:
        return
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "2",  # each thread's buffers count as memory
        "OPENBLAS_NUM_THREADS": "2",
    }
    command = [sys.executable, "-P", "-m", __name__]
    paths = json.dumps([str(folder) for folder in folders])
    process = subprocess.run(command, input=paths, env=environment, capture_output=True, text=True, errors="replace")
    if process.returncode == 0:
        return
    cause = "it needs far too much time or memory"
    if process.returncode == 1:
        last_line = process.stderr.strip().rpartition("\n")[2]
        cause = last_line[:500].rstrip(".")
    raise CoverslipError(f"Nothing was imported, as a model in the file does not work here: {cause}.")


def check_models_in_process(folders: Sequence[Path]) -> None:
    """Run each model on a synthetic image, in this process and without limits."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        image_path = _write_synthetic_image(scratch)
        for index, folder in enumerate(folders):
            _run_model(folder, image_path, scratch / str(index))


def _write_synthetic_image(folder: Path) -> Path:
    tissue = np.random.default_rng(0).normal((200, 140, 190), 8, (IMAGE_PX, IMAGE_PX, 3))
    Image.fromarray(tissue.clip(0, 255).astype(np.uint8)).save(folder / "tissue.png")
    return prepare(Source(folder / "tissue.png"), folder / "tissue.tif", max_pixels=IMAGE_PX**2).path


def _run_model(folder: Path, image_path: Path, scratch: Path) -> None:
    card = read_card(folder)
    model = load_model(card, folder)
    image = SlideImage(image_path, IMAGE_PX, IMAGE_PX, card.mpp)
    scan = Scan(model, image, scratch)
    for cell in scan.cells:
        scan.region(cell)
    scan.finish()
    model.name(image, [Found("", shapely.box(100, 100, 140, 140), 1.0)])


def _lower_limit(kind: int, limit: int) -> None:
    _, hard_limit = resource.getrlimit(kind)
    if hard_limit == resource.RLIM_INFINITY or limit < hard_limit:
        resource.setrlimit(kind, (limit, limit))


def _main() -> None:
    """The subprocess. It reads the folders from standard input, and exits with a one-line cause if a model fails."""
    try:
        folders = [Path(path) for path in json.load(sys.stdin)]
        _lower_limit(resource.RLIMIT_DATA, MAX_MEMORY_BYTES)
        _lower_limit(resource.RLIMIT_CPU, MAX_CPU_SECONDS * len(folders))
        check_models_in_process(folders)
    except CoverslipError as error:
        sys.exit(str(error))
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    _main()
