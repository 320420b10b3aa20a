"""The choice of device. The graphics cards here are mocks; one that works is played by the processor."""

import warnings
from contextlib import nullcontext

import pytest
import torch

from coverslip import devices
from coverslip.devices import Device
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job, Queue, Worker
from coverslip.jobs.queue import claimable_jobs
from coverslip.jobs.waiting import wait_for
from coverslip.jobs.workers import WorkerLoop
from coverslip_ops.doctor import device_probe, diagnosis
from tests.plugins import DarknessSegmenter
from tests.support.helpers import annotated_slide
from training.methods import hardware
from training.methods.hardware import best_hardware, choose_hardware
from training.rounds.lifecycle import start_round

TOO_OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def card(monkeypatch):
    """Returns the devices on which tensors were asked for."""
    asked, ones = [], torch.ones

    def ones_on_the_card(*size, device, **options):
        asked.append(str(device))
        return ones(*size, **options)

    monkeypatch.delenv("COVERSLIP_DEVICE", raising=False)
    monkeypatch.setattr(devices, "_in_use", None)
    monkeypatch.setattr(torch, "ones", ones_on_the_card)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Mock 1080")
    monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext())
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    best_hardware.cache_clear()
    yield asked
    best_hardware.cache_clear()


@pytest.fixture
def old_card(card, monkeypatch):
    def refuse(*size, device, **options):
        card.append(str(device))
        raise RuntimeError(f"{TOO_OLD}\nCUDA kernel errors might be asynchronously reported")

    monkeypatch.setattr(torch, "ones", refuse)
    return card


@pytest.mark.parametrize(("setting", "device"), [("", "cuda"), ("CUDA:1", "cuda:1")])
def test_a_card_that_works_is_used_without_tf32(card, monkeypatch, setting, device):
    monkeypatch.setenv("COVERSLIP_DEVICE", setting)
    assert choose_hardware() == (hardware.Hardware(torch.device(device), torch.float16), Device("Mock 1080"))
    assert set(card) == {device}
    assert not torch.backends.cudnn.allow_tf32


def test_a_card_that_is_too_old_is_tried_once(old_card):
    assert [best_hardware().device.type for _ in range(2)] == ["cpu", "cpu"]
    assert old_card == ["cuda"]
    assert devices.device_in_use().fallback.startswith(f"The graphics card Mock 1080 cannot be used ({TOO_OLD}), so")


def test_the_setting_keeps_a_card_out(old_card, monkeypatch):
    monkeypatch.setenv("COVERSLIP_DEVICE", "cpu")
    assert (choose_hardware()[1], old_card) == (Device(), [])
    monkeypatch.setenv("COVERSLIP_DEVICE", "gpu")
    with pytest.raises(CoverslipError, match="COVERSLIP_DEVICE is 'gpu'"):
        choose_hardware()


def test_a_driver_that_is_too_old_is_named(card, monkeypatch):
    def is_available():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old. Please update", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    assert "driver on your system is too old)" in choose_hardware()[1].fallback


def test_the_round_and_the_system_page_say_so_and_no_gpu_is_offered(project, cast, signed_in, old_card, monkeypatch):
    cast.admin.is_superuser = True
    cast.admin.save()
    client, pages = signed_in(cast.admin), []

    def fit(part, data, plan, folder, report):
        best_hardware()
        report(0.5)
        pages.append(client.get(f"/rounds/{started.pk}/").text)

    monkeypatch.setattr(DarknessSegmenter, "fit", fit)
    annotated_slide(project, cast.annotator, "learnt", "train")
    started = start_round(project=project, by=None, method="darkness")
    assert TOO_OLD in wait_for(started.job).result["notes"][-1]

    lane = WorkerLoop([Queue.TRAIN], gpu=True)
    lane.send_heartbeat()
    waiting = Job.objects.create(project=project, queue=Queue.TRAIN, wants_gpu=True)
    assert not Worker.objects.get().gpu
    assert waiting in claimable_jobs([Queue.TRAIN])
    pages += [client.get(address).text for address in (f"/jobs/{started.job.pk}/", "/system/")]
    assert [TOO_OLD in page for page in pages] == [True, True, True]


@pytest.mark.long
def test_doctor_and_the_gpu_worker_try_the_device_in_another_process(project, monkeypatch):
    monkeypatch.setenv("COVERSLIP_DEVICE", "cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    device = device_probe.probe_device.__wrapped__()
    for module in (diagnosis, device_probe):
        monkeypatch.setattr(module, "probe_device", lambda: device)
    (failure,) = diagnosis.examine()["failed"]
    assert (failure["file"], "run on the processor" in failure["cause"]) == ("Device", True)
    with pytest.raises(CoverslipError, match="cannot be used"):
        device_probe.require_gpu()
