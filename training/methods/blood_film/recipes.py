"""The three presets of the two forests."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PixelRecipe:
    trees: int
    rows: int
    windows: int
    """The most fields, or squares of a scan, that it learns from."""
    views: int = 1
    """How often each is stained anew."""
    blur: float = 8
    """A Gaussian's sigma in pixels of the paper: over the picture there, and over the probabilities for ours."""
    published: bool = False
    with_means: bool = True
    cell_px: float = 0
    seed: int = 0


@dataclass(frozen=True)
class StageRecipe:
    trees: int
    published: bool = False
    cell_px: float = 0
    seed: int = 0
    classes: tuple[str, ...] = ()
    in_colour: bool = True


PIXEL_RECIPES = {
    "quick": PixelRecipe(trees=24, rows=20_000, windows=12),
    "standard": PixelRecipe(trees=64, rows=80_000, windows=48, views=3),
    "paper": PixelRecipe(trees=100, rows=5_000_000, windows=1000, published=True),
}
STAGE_RECIPES = {"quick": StageRecipe(200), "standard": StageRecipe(500), "paper": StageRecipe(500, published=True)}
