"""What the libraries really raise when memory is short stops a batch, and is not blamed on its file."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import pyvips
import torch

from coverslip import devices
from coverslip.errors import CoverslipError
from coverslip.imaging.conversion import camera
from coverslip.jobs.batches import Batch
from coverslip.outages import OUT_OF_MEMORY, installation_fault


def with_vips():
    try:
        pyvips.Image.black(10**7, 10**7, bands=3).copy_memory()
    except pyvips.Error as error:
        raise camera.damaged_image_error(error) from error


@pytest.fixture
def batch():
    return Batch(
        SimpleNamespace(report=lambda *_: None, attribute_to_slide=lambda *_: None, job=SimpleNamespace(pk=1)), 1
    )


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(2**50),
        lambda: torch.empty(2**50),
        lambda: cv2.resize(np.zeros((2, 2, 3)), (2**22, 2**22)),
        with_vips,
    ],
    ids=["numpy", "torch", "opencv", "libvips"],
)
def test_a_lack_of_memory_stops_a_batch(batch, allocate):
    with pytest.raises((MemoryError, RuntimeError, cv2.error, CoverslipError)) as raised, batch.item("good.svs"):
        allocate()
    assert (installation_fault(raised.value), batch.failed) == (OUT_OF_MEMORY, [])


def test_a_card_that_is_out_of_memory_is_named(monkeypatch):
    monkeypatch.setattr(devices, "_in_use", devices.Device("Mock T4"))
    fault = installation_fault(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."))
    assert fault.startswith("The graphics card Mock T4 ran out of memory.")
    fault = installation_fault(RuntimeError("CUDA error: unspecified launch failure\nCompile with"))
    assert fault.startswith("The graphics card Mock T4 failed (CUDA error: unspecified launch failure).")


@pytest.mark.parametrize(
    "error", [CoverslipError("out of memory.png is cut off"), FileNotFoundError(2, "No such file", "out of memory.png")]
)
def test_the_name_of_a_file_stops_no_batch(batch, error):
    with batch.item("out of memory.png"):
        raise error
    assert len(batch.failed) == 1
