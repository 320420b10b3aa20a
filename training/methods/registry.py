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
    "regions": "training.methods.regions.method:METHOD",
    "cells": "training.methods.cells.method:METHOD",
}


class UnknownMethod(CoverslipError):
    """Also raised for a project whose plug-in has been removed."""


@cache
def installed() -> dict[str, str]:
    """The import path of each method, by its name."""
    plugins = {point.name: point.value for point in entry_points(group="coverslip.methods")}
    return plugins | BUILT_IN


def require_installed(name: str) -> None:
    """Raise if there is no such method. An empty name stands for the project's own, and passes."""
    if name:
        get_method(name)


def plugin_titles() -> dict[str, str]:
    """The title of each method that another package has added, by its name."""
    return {name: get_method(name).title for name in sorted(installed()) if name not in BUILT_IN}


@cache
def _combine(first_name: str, base_name: str) -> Method:
    """The base method, with the only part of the other in place of its first part."""
    first = get_method(first_name)
    base = get_method(base_name)
    first_part = base.calling_part.replaced_by(first.calling_part)
    return replace(
        base,
        title=f"{first.title} in {base.title}",
        parts=(first_part, *base.parts[1:]),
        libraries=tuple(dict.fromkeys(first.libraries + base.libraries)),
        trains_network=first.trains_network or base.trains_network,
    )


def resolve_method_name(chosen: str, project_method: str) -> str:
    """The name of the method that a round uses.

    A chosen method that is just another first part takes that part's place, and the project's later parts stay.
    """
    if not chosen or chosen == project_method:
        return project_method
    chosen_parts = get_method(chosen).parts
    project_parts = get_method(project_method).parts
    if len(chosen_parts) == 1 and len(project_parts) > 1 and chosen_parts[0].name == project_parts[0].name:
        return f"{chosen}+{project_method}"
    return chosen


def get_method(name: str) -> Method:
    """The method of that name. `a+b` is `b` with the only part of `a` in place of its first."""
    if "+" in name:
        return _combine(*name.split("+", 1))
    if name not in installed():
        raise UnknownMethod(
            f"There is no method '{name}'. Install the package that adds it, or choose from: "
            f"{', '.join(sorted(installed()))}."
        )
    return pkgutil.resolve_name(installed()[name])
