"""Which methods exist. Another package adds its own under the entry point group `coverslip.methods`."""

import pkgutil
from functools import cache
from importlib.metadata import entry_points

from coverslip.errors import CoverslipError
from training.methods.interface import Method

BUILT_IN = {
    "unet": "training.methods.unet.method:METHOD",
}


@cache
def installed() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group="coverslip.methods")} | BUILT_IN


def get_method(name: str) -> Method:
    if name not in installed():
        raise CoverslipError(f"There is no method '{name}'. Choose from: {', '.join(sorted(installed()))}.")
    return pkgutil.resolve_name(installed()[name])
