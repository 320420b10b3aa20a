"""The display windows that a project's images share. They follow its images, and say so, until a person sets them."""

from collections.abc import Sequence
from dataclasses import replace

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.channels import StoredChannel
from coverslip.imaging.display import ChannelWindow, Display, fit_windows, own_window
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import Slide

HIDDEN = "off"


def current_windows(project: Project) -> list[ChannelWindow]:
    """As the database has them now."""
    return Project.objects.values_list("windows", flat=True).get(pk=project.pk)


def add_missing_windows(slide: Slide) -> None:
    """Let a new kind of channel have a shared window at once, as its import may be long or cancelled.

    Call with the project locked.
    """
    if not slide.channels:
        return
    project = slide.project
    windows = current_windows(project)
    known_keys = {window.key for window in windows}
    missing = [window for window in fit_windows([slide.channels]) if window.key not in known_keys]
    if missing:
        project.windows = windows + missing
        project.save(update_fields=["windows"])


@transaction.atomic
def refit_windows(project: Project, by: User | None) -> list[str]:
    """Fit the windows that nobody has set to today's images. Returns a sentence for each that has moved.

    A window that is still about right stays exactly as it is.
    """
    lock_project(project)
    stored = current_windows(project)
    windows = {window.key: window for window in stored}
    notes = []
    for fitted in _fit_to_images(project):
        before = windows.setdefault(fitted.key, fitted)
        if before.chosen or before.is_similar(fitted):
            continue
        windows[fitted.key] = replace(fitted, colour=before.colour, shown=before.shown)
        if _describe(fitted) != _describe(before):
            notes.append(
                f"To suit the new images, {fitted.key} is now shown {_describe(fitted)} on all slides, and no longer "
                f"{_describe(before)}. Trained models and open studies keep their own windows."
            )
    if list(windows.values()) != stored:
        _store(project, list(windows.values()), by)
    return notes


@transaction.atomic
def choose_windows(*, project: Project, chosen: Sequence[ChannelWindow], by: User) -> None:
    """Set these windows for the whole project, and for the rounds that start from now on."""
    lock_project(project)
    windows = {window.key: window for window in current_windows(project)}
    for window in chosen:
        before = windows.get(window.key, window)
        windows[window.key] = replace(
            window, chosen=True, has_bright_ground=before.has_bright_ground, fitted_low=before.background
        )
    _store(project, list(windows.values()), by)


@transaction.atomic
def release_windows(*, slide: Slide, by: User) -> None:
    """Let the windows of this slide's channels follow the project's images again."""
    project = slide.project
    lock_project(project)
    keys = {channel.key for channel in slide.channels}
    others = [window for window in current_windows(project) if window.key not in keys]
    fitted = [window for window in _fit_to_images(project) if window.key in keys]
    _store(project, others + fitted, by)


def parse_display(text: str, channels: Sequence[StoredChannel]) -> Display:
    """The windows in a tile's address."""
    try:
        return tuple(_parse_window(part, channel) for part, channel in zip(text.split(","), channels, strict=True))
    except ValueError as error:
        raise CoverslipError(
            f"windows needs LOW_HIGH_RRGGBB or {HIDDEN} for each of the {len(channels)} channels, with LOW below HIGH."
        ) from error


def _parse_window(text: str, channel: StoredChannel) -> ChannelWindow:
    if text == HIDDEN:
        return replace(own_window(channel), shown=False)
    low, high, colour = text.split("_")
    return ChannelWindow(channel.key, float(low), float(high), f"#{colour.lower()}")


def _fit_to_images(project: Project) -> list[ChannelWindow]:
    return fit_windows(project.slides.order_by("pk").values_list("channels", flat=True))


def _describe(window: ChannelWindow) -> str:
    return f"from {window.low:g} to {window.high:g}"


def _store(project: Project, windows: list[ChannelWindow], by: User | None) -> None:
    project.windows = windows
    project.save(update_fields=["windows"])
    record_event(by, "changed display windows", project)
