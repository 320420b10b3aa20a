from pathlib import Path

from coverslip.errors import CoverslipError


class UnreadableSlide(CoverslipError):
    """A slide file cannot be opened, converted or read. The text gives the cause and follows the slide's name."""

    def __init__(self, cause: str, path: Path | None = None) -> None:
        super().__init__(cause)
        self.path = path
