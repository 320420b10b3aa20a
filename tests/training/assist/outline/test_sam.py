import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import Sam2Config, Sam2Model

from tests.training.assist.outline.scenes import scene
from training.assist.outline import sam
from training.methods.hardware import best_hardware
from training.methods.weights import pretrained_file


@pytest.mark.slow
def test_its_shortcuts_give_the_librarys_own_masks_at_either_precision(monkeypatch, tmp_path):
    (tmp_path / "sam2.1-hiera-tiny.safetensors").symlink_to(pretrained_file(sam.WEIGHTS))
    monkeypatch.setenv("COVERSLIP_WEIGHTS", str(tmp_path))
    weights = pretrained_file(sam.WEIGHTS)
    pixels = scene(width=1024, height=1024)
    with torch.device("meta"):
        library = Sam2Model(Sam2Config()).eval()
    library.load_state_dict(load_file(weights), strict=False, assign=True)
    image = (torch.tensor(pixels) / 255 - torch.tensor(sam.MEAN)) / torch.tensor(sam.DEVIATION)
    with torch.inference_mode():
        box = torch.tensor([[[190.0, 70, 300, 150]]]) - 0.5
        output = library(image.permute(2, 0, 1)[None], input_boxes=box, multimask_output=False)
    expected = output.pred_masks[0, 0, 0].numpy() > 0
    assert expected.sum() > 100

    for hardware in {best_hardware(), best_hardware().full_precision}:
        network = sam.Sam(weights, hardware)
        [mask] = network.decode(network.encode(pixels), [(190, 70, sam.TOP_LEFT), (300, 150, sam.BOTTOM_RIGHT)])
        assert np.sum((mask.logits > 0) != expected) <= 0.02 * expected.sum()
