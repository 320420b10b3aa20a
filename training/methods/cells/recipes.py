"""The presets, and the record of what a network has been told to find."""

from dataclasses import dataclass, replace

from coverslip.errors import DamagedFile
from training.methods.cells.marks import Form
from training.methods.dense.recipe import NetworkRecipe

# The network's output channels. One for each type follows them.
HEAT = 0
INSIDE = 1
OFFSET = slice(2, 4)
SIZE = slice(4, 7)  # the width and height of an object's box, and its own breadth
FIRST_TYPE = 7
# Offsets are given in these many working pixels, and sizes as logarithms of them.
UNIT_PX = 16.0
MAX_REACH_PX = 128
# What lies past a slide's edge. A mirror image there would double the objects that the edge cuts.
OUTSIDE_COLOUR = (124, 116, 104)


@dataclass(frozen=True, kw_only=True)
class Recipe(NetworkRecipe):
    """`names`, `forms` and `widths` have an entry for each type. Lengths are in working pixels."""

    tiles: int
    """The most squares of the slides that are trained on."""
    threshold_tiles: int
    """On this many of them the threshold is set."""
    names: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()
    """What its findings are drawn as."""
    widths: tuple[float, ...] = ()
    typical_px: float = UNIT_PX
    reach_px: int = 32
    """How far an object may extend from its centre."""
    is_scale_chosen: bool = False
    """Whether an admin has chosen the magnification."""
    inherited: tuple[int | None, ...] = ()
    """In a continued round, each type's number in the earlier version."""

    @property
    def outputs(self) -> int:
        return FIRST_TYPE + len(self.names)

    @property
    def halves_output(self) -> bool:
        return True

    def check(self) -> None:
        """Raise unless it describes its types properly. It may come from a stranger's model file."""
        is_complete = len(set(self.names)) == len(self.names) == len(self.forms) == len(self.widths) > 0
        has_names = all(isinstance(name, str) for name in self.names)
        has_forms = set(self.forms) <= set(Form)
        has_sizes = all(width > 0 for width in self.widths) and 0 < self.reach_px <= MAX_REACH_PX
        if not (is_complete and has_names and has_forms and has_sizes):
            raise DamagedFile("a model's plan has missing or wrong types of objects")


STANDARD = Recipe(
    encoder="resnet18.a1_in1k",
    decoder=(96, 48, 32, 32),
    patch_px=192,
    crop_px=96,
    batch=8,
    steps=4000,
    learning_rate=2e-3,
    encoder_rate=0.5,
    halo_px=32,
    gflop_per_crop=2.5,
    checks=8,
    max_seconds=450,
    min_steps=600,
    tiles=768,
    threshold_tiles=160,
)
QUICK = replace(
    STANDARD,
    crop_px=64,
    gflop_per_crop=1.1,
    steps=500,
    checks=0,
    max_seconds=36,
    min_steps=200,
    tiles=192,
    threshold_tiles=48,
)
RECIPES = {"quick": QUICK, "standard": STANDARD}
CONTINUED = replace(QUICK, steps=150, learning_rate=7e-4, max_seconds=11, min_steps=60, tiles=96, threshold_tiles=32)
