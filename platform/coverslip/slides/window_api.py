"""The endpoint for the display windows of a slide's channels, which it shares with its project."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.errors import CoverslipError
from coverslip.imaging.display import ChannelWindow, display_for, outside_windows
from coverslip.projects.access import lock_project
from coverslip.slides.models import Slide
from coverslip.slides.windows import choose_windows, current_windows, release_windows
from coverslip.web.api import Endpoint, FiniteFloatField
from coverslip.web.edits import StaleEdit

LARGEST_VALUE = 1e38


class WindowSerializer(serializers.Serializer):
    key = serializers.CharField(help_text="Channels with the same key share a window.")
    low = FiniteFloatField(min_value=-LARGEST_VALUE, max_value=LARGEST_VALUE, help_text="Up to here, values are black.")
    high = FiniteFloatField(min_value=-LARGEST_VALUE, max_value=LARGEST_VALUE, help_text="From here, in full colour.")
    colour = serializers.RegexField(r"^#[0-9a-f]{6}$")
    shown = serializers.BooleanField()

    def validate(self, window: dict[str, Any]) -> dict[str, Any]:
        if window["low"] >= window["high"]:
            raise CoverslipError(f"For {window['key']}, the lower end must lie below the upper end.")
        return window


class ShownChannelSerializer(WindowSerializer):
    name = serializers.CharField()
    is_integer = serializers.BooleanField(help_text="Whether its values are whole numbers.")
    chosen = serializers.BooleanField(help_text="A person has set the window, so it no longer follows the images.")
    outside = serializers.BooleanField(help_text="The project's window cannot show it, so it has its own.")
    own_low = serializers.FloatField(help_text="With `own_high`, the window that suits this slide alone.")
    own_high = serializers.FloatField()


class SlideWindowsSerializer(serializers.Serializer):
    channels = ShownChannelSerializer(many=True, help_text="Empty for an ordinary 8-bit picture.")


class ChosenWindowsSerializer(serializers.Serializer):
    channels = WindowSerializer(many=True, allow_empty=False)
    seen = WindowSerializer(many=True, required=False, help_text="The windows that these are meant to replace.")


def shown_channels(slide: Slide) -> list[dict[str, Any]]:
    """The slide's channels with their windows. They hold nothing that names the slide."""
    if not slide.channels:
        return []
    windows = current_windows(slide.project)
    outside = outside_windows(slide.channels, windows)
    shown = []
    for channel, window in zip(slide.channels, display_for(slide.channels, windows), strict=True):
        about_channel = {
            "name": channel.name,
            "is_integer": channel.is_integer,
            "outside": channel in outside,
            "own_low": channel.brightness.low,
            "own_high": channel.brightness.high,
        }
        shown.append(vars(window) | about_channel)
    return shown


class SlideWindows(Endpoint):
    @extend_schema(responses=SlideWindowsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return self._response(self.fetch(Slide, pk))

    @extend_schema(request=ChosenWindowsSerializer, responses=SlideWindowsSerializer)
    def put(self, request: Request, pk: int) -> Response:
        """Set these channels' windows for all slides of the project, and for the rounds that start from now on."""
        slide = self.fetch(Slide, pk, admin=True)
        body = self.body(ChosenWindowsSerializer)
        keys = {channel.key for channel in slide.channels}
        for window in body["channels"]:
            if window["key"] not in keys:
                raise CoverslipError(f"The slide has no channel {window['key'][:100]}.")
        if not any(window["shown"] for window in body["channels"]):
            raise CoverslipError("Show at least one channel, or all slides would be black.")
        with transaction.atomic():
            lock_project(slide.project)
            _refuse_stale_choice(slide, body["channels"], body.get("seen", ()))
            chosen = [ChannelWindow(**window) for window in body["channels"]]
            choose_windows(project=slide.project, chosen=chosen, by=self.user)
        return self._response(slide)

    @extend_schema(responses={200: SlideWindowsSerializer})
    def delete(self, request: Request, pk: int) -> Response:
        """Let the windows of this slide's channels follow the project's images again."""
        slide = self.fetch(Slide, pk, admin=True)
        release_windows(slide=slide, by=self.user)
        return self._response(slide)

    @staticmethod
    def _response(slide: Slide) -> Response:
        return Response(SlideWindowsSerializer({"channels": shown_channels(slide)}).data)


def _refuse_stale_choice(slide: Slide, wanted: Sequence[Mapping[str, Any]], seen: Sequence[Mapping[str, Any]]) -> None:
    """Two people who want the same do not conflict."""
    checked_keys = {window["key"] for window in wanted} & {window["key"] for window in seen}
    channels = shown_channels(slide)
    phrases = []
    for channel in channels:
        stored = WindowSerializer(channel).data
        if stored["key"] in checked_keys and stored not in [*seen, *wanted]:
            phrases.append(f"{channel['name']} is now shown from {stored['low']:g} to {stored['high']:g}")
    if phrases:
        raise StaleEdit({"channels": channels}, phrases)
