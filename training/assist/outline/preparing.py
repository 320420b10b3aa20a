"""Encoding views before anybody clicks in them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from coverslip.imaging.coordinates import Window
from coverslip.slides.models import Slide
from training.assist.outline.features import Picture
from training.assist.outline.frames import FULL_PX
from training.assist.outline.loading import slide_picture
from training.assist.view import View

logger = logging.getLogger(__name__)


def missing_frames(picture: Picture, view: View) -> list[Window]:
    parts, scale = picture.framing.view_parts(view.bounds, view.scale)
    frames = []
    for part in parts:
        frame = picture.framing.around(part, scale)
        if not picture.encoded_frame(part, scale, FULL_PX, room_px=0) and frame not in frames:
            frames.append(frame)
    return frames


class Preparer:
    """One thread that encodes each user's latest view, a frame of each in turn, while no click is being answered."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[int, tuple[Picture, View]] = {}
        self._clicks = 0
        self._thread: threading.Thread | None = None

    def request(self, user_id: int, view: View) -> bool:
        """Whether the view is ready. If not, it takes the place of the user's waiting one."""
        picture = slide_picture(Slide.objects.get(pk=view.slide_id), view.plane, view.windows)
        is_ready = not missing_frames(picture, view)
        with self._changed:
            self._waiting[user_id] = (picture, view)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
            self._changed.notify()
        return is_ready

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._changed:
            self._clicks += 1
        try:
            yield
        finally:
            with self._changed:
                self._clicks -= 1
                self._changed.notify()

    def _work(self) -> None:
        while True:
            try:
                self._encode_next_frame()
            except Exception:  # a click there meets the same error, and shows it
                logger.exception("A view could not be prepared")

    def _encode_next_frame(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting and not self._clicks)
            user_id = next(iter(self._waiting))
            picture, view = self._waiting.pop(user_id)
            frames = missing_frames(picture, view)
            if len(frames) > 1:
                self._waiting[user_id] = (picture, view)
        if frames:
            picture.features(frames[0])


preparer = Preparer()
