"""What all methods with a neural network share. Imports torch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from coverslip.imaging.colour import RGB
from coverslip.storage.files import atomic_write
from coverslip.storage.seals import BLANK_SEAL, fill_in_seal
from training.methods.hardware import best_hardware

WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "checkpoint.pt"


def on_device(network: Any) -> Any:
    return network.to(best_hardware().device, memory_format=torch.channels_last)


def normalised(images: RGB, mean: Sequence[float], spread: Sequence[float]) -> Tensor:
    """From (n, y, x, 3) bytes to a channels-last tensor. `mean` and `spread` are of values from 0 to 1."""
    batch = torch.tensor(images, device=best_hardware().device).float().div_(255)
    return batch.sub_(batch.new_tensor(mean)).div_(batch.new_tensor(spread)).permute(0, 3, 1, 2)


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write a safetensors file that carries its own hash."""
    contiguous = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_write(path) as scratch:
        save_file(contiguous, scratch, BLANK_SEAL)
        fill_in_seal(scratch)


class Learner:
    """A network with its optimiser, at the hardware's precision."""

    def __init__(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.network = network
        self.optimizer = optimizer
        self.hardware = best_hardware()
        self._scaler = self.hardware.scaler()

    def descend(self, losses: Iterable[Tensor]) -> float:
        """Take one optimiser step on the sum of the losses, and return that sum. They are backpropagated one by one."""
        self.optimizer.zero_grad()
        total = 0.0
        for loss in losses:
            self._scaler.scale(loss).backward()
            total += loss.item()
        self._scaler.step(self.optimizer)
        self._scaler.update()
        return total

    def save_checkpoint(self, path: Path, progress: Any) -> None:
        """`progress` is a dataclass with the training loop's own state."""
        state = {
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "progress": asdict(progress),
        }
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            torch.save(state, file)

    def resume(self, path: Path) -> dict[str, Any]:
        """Load a checkpoint, and return the fields of its `progress`. Ask `resume_checks.has_checkpoint` first."""
        state = torch.load(path, map_location=self.hardware.device, weights_only=True)
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        return state["progress"]
