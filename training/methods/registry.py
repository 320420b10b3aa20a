"""Which methods exist. Another package adds its own under the entry point group `coverslip.methods`."""

import pkgutil
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points

from coverslip.errors import CoverslipError
from training.methods.interface import Method

BUILT_IN = {
    "unet": "training.methods.unet.method:METHOD",
    "forest": "training.methods.blood_film.method:METHOD",
    "ensemble": "training.methods.ensemble.method:METHOD",
    "focal-stack": "training.methods.focal_stack.method:METHOD",
}


@cache
def installed() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group="coverslip.methods")} | BUILT_IN


def require_installed(name: str) -> None:
    """An empty name stands for the usual method, and passes."""
    if name:
        get_method(name)


def plugin_titles() -> dict[str, str]:
    """The title of each method that another package has added, by its name."""
    return {name: get_method(name).title for name in sorted(installed()) if name not in BUILT_IN}


@cache
def _joined(first: str, rest: str) -> Method:
    guest, host = get_method(first), get_method(rest)
    parts = (host.parts[0].replaced_by(guest.parts[0]), *host.parts[1:])
    libraries = tuple(dict.fromkeys(guest.libraries + host.libraries))
    title, trains_network = f"{guest.title} in {host.title}", guest.trains_network or host.trains_network
    return replace(host, title=title, parts=parts, libraries=libraries, trains_network=trains_network)


def method_within(chosen: str, usual: str) -> str:
    """A method that is just another first part takes that part's place, and the project's later parts stay."""
    if not chosen or chosen == usual:
        return usual
    guest, host = get_method(chosen).parts, get_method(usual).parts
    return f"{chosen}+{usual}" if len(guest) == 1 < len(host) and guest[0].name == host[0].name else chosen


def get_method(name: str) -> Method:
    """`a+b` is `b` with the only part of `a` in place of its first."""
    if "+" in name:
        return _joined(*name.split("+", 1))
    if name not in installed():
        raise CoverslipError(
            f"There is no method '{name}'. Install the package that adds it, or choose from: "
            f"{', '.join(sorted(installed()))}."
        )
    return pkgutil.resolve_name(installed()[name])
