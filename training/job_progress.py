"""How a method's progress reaches its job."""

from collections.abc import Mapping

from coverslip.jobs.runner import Run
from training.methods.interface import Reporter


def reporter_of(run: Run, title: str = "") -> Reporter:
    """It also pauses for more urgent jobs. The `title` is shown where the method has no message of its own."""

    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        run.let_through()
        run.report(fraction, message or title)

    return report
