"""The colours that classes get, unless their template or an admin chooses."""

import itertools
from collections.abc import Iterable, Iterator

# They differ from each other, from the pinks and purples of H&E, and from the cyan of the model's findings.
# The first four also differ for people who confuse red and green.
PALETTE = (
    "#ffeb00", "#0070ff", "#009e73", "#ff9500", "#7cff4f", "#8a4b00", "#ff0040", "#002020", "#80a000", "#a0a0a0",
    "#006060", "#ffc0a0", "#406000", "#e06020", "#a0c0a0", "#606060", "#a08040", "#804040", "#402000", "#400020",
)  # fmt: skip


def free_colours(used: Iterable[str]) -> Iterator[str]:
    """The palette's colours that are not used, and then all of them again and again."""
    taken = {colour.lower() for colour in used}
    yield from (colour for colour in PALETTE if colour not in taken)
    yield from itertools.cycle(PALETTE)
