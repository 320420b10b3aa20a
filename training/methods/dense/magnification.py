"""The option by which an admin overrules a method's working scale, in the terms of a microscope."""

from training.methods.interface import Option, Request

MPP_AT_1X = 10.0  # scanners call 0.25 µm a pixel 40x
MAGNIFICATIONS = ("40", "20", "10", "5", "2.5", "1.25")
AUTOMATIC = "auto"
# What an image without a pixel size is taken for.
ASSUMED_MPP = 0.25

MAGNIFICATION = Option(
    "magnification",
    "Magnification",
    "Choose the objective with which you would judge this yourself. Unless you choose, a quick round keeps that of "
    "the earlier version, and any other takes it from what is drawn. An image without a pixel size counts as 40×.",
    {AUTOMATIC: "From what is drawn"}
    | {f"{power}x": f"{power}× ({MPP_AT_1X / float(power):g} µm a pixel)" for power in MAGNIFICATIONS},
    prominent=True,
)


def chosen_shrink(request: Request, native_mpp: float | None) -> float | None:
    """Pixels of `native_mpp` to a working pixel, if a magnification is chosen. Images are never enlarged."""
    chosen = request.options.get(MAGNIFICATION.key, AUTOMATIC)
    if chosen == AUTOMATIC:
        return None
    mpp = MPP_AT_1X / float(chosen.removesuffix("x"))
    return max(1.0, mpp / (native_mpp or ASSUMED_MPP))


def working_mpp(shrink: float, native_mpp: float | None) -> float | None:
    return round(native_mpp * shrink, 6) if native_mpp else None


def is_left_open(request: Request) -> bool:
    """Whether nothing is chosen, so that a continued round keeps the earlier scale."""
    return MAGNIFICATION.key not in request.options
