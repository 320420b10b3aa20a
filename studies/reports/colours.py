"""The colours of the report's figures."""

import numpy as np

from coverslip.charts.svg import GROUP_TONES, TONES
from coverslip.stats.analysis import Results

# Okabe and Ito's colours, which survive colour blindness.
DISTINCT = ("#56b4e9", "#e69f00", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7", "#444444")
NOT_BLUE = (DISTINCT[1], DISTINCT[5], DISTINCT[6], DISTINCT[3], DISTINCT[2])
GREY = "#8b8b96"
BLUES_RGB = np.array([[222, 235, 247], [107, 174, 214], [8, 69, 148]])


def group_tone(results: Results, group: str) -> str:
    """The tone of a group of readers. Groups beyond the last tone share it."""
    position = list(results.groups).index(group)
    return f"group{min(position, GROUP_TONES - 1)}"


def blue_shade(depth: float) -> str:
    """From pale blue at 0 to dark blue at 1."""
    rgb = [round(np.interp(depth, (0, 0.5, 1), channel)) for channel in BLUES_RGB.T]
    return f"#{bytes(rgb).hex()}"


def text_colour_on(background: str) -> str:
    rgb = list(bytes.fromhex(background.removeprefix("#")))
    brightness = np.dot(rgb, (0.3, 0.59, 0.11))
    return TONES["paper"] if brightness < 125 else TONES["ink"]
