"""Trying a stranger's model in a process that cannot harm this one."""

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
from coverslip.imaging.preparation import prepare
from coverslip.imaging.sources import Source
from training.methods.data import SlideImage
from training.methods.inference.card import read_card
from training.methods.inference.loader import load_model
from training.methods.inference.scan import Scan
from training.methods.interface import Found

TRIAL_PX, TRIAL_BYTES, TRIAL_CPU_SECONDS = 256, 6 * 2**30, 120


def try_models(folders: Sequence[Path]) -> None:
    """Each must load and predict a small picture in limited memory and time.

    Only a method knows what the sizes in its plans mean, so this is the one check of them that holds for all methods.
    """
    if not folders:
        return
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "CUDA_VISIBLE_DEVICES": ""}
    environment |= {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}  # each thread's buffers count as memory
    given, command = json.dumps(list(map(str, folders))), [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=given, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2][:500]
        cause = last if done.returncode == 1 else "it needs far too much time or memory"
        raise CoverslipError(f"Nothing was imported, as a model in the file does not work here: {cause.rstrip('.')}.")


def _try(folder: Path, picture: Path, scratch: Path) -> None:
    card = read_card(folder)
    model, image = load_model(card, folder), SlideImage(picture, TRIAL_PX, TRIAL_PX, card.mpp)
    scan = Scan(model, image, scratch)
    for cell in scan.cells:
        scan.region(cell)
    scan.finish()
    model.name(image, [Found("", shapely.box(100, 100, 140, 140), 1.0)])


def _limit(models: int) -> None:
    for kind, most in ((resource.RLIMIT_DATA, TRIAL_BYTES), (resource.RLIMIT_CPU, TRIAL_CPU_SECONDS * models)):
        if (hard := resource.getrlimit(kind)[1]) == resource.RLIM_INFINITY or most < hard:
            resource.setrlimit(kind, (most, most))


def try_here(folders: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        tissue = np.random.default_rng(0).normal((200, 140, 190), 8, (TRIAL_PX, TRIAL_PX, 3))
        Image.fromarray(tissue.clip(0, 255).astype(np.uint8)).save(scratch / "trial.png")
        picture = prepare(Source(scratch / "trial.png"), scratch / "trial.tif", max_pixels=TRIAL_PX**2).path
        for index, folder in enumerate(folders):
            _try(folder, picture, scratch / str(index))


if __name__ == "__main__":
    try:
        _limit(len(given := json.load(sys.stdin)))
        try_here(list(map(Path, given)))
    except CoverslipError as error:
        sys.exit(str(error))
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
