import re
from pathlib import Path

from coverslip.errors import CoverslipError

# How the reading libraries word a kind of file that they do not know, as against a broken one.
UNKNOWN_KIND = re.compile(
    r"unsupported|not supported|not configured|not implemented|can't find main image|bad direction", re.IGNORECASE
)


class UnreadableSlide(CoverslipError):
    """A slide file cannot be opened, converted or read. The text gives the cause and follows the slide's name."""

    def __init__(self, cause: str, path: Path | None = None) -> None:
        if path:  # libraries quote it, and annotators must not learn the file's name
            cause = cause.replace(str(path), "the file").replace(path.name, "the file")
        super().__init__(cause)
        self.path = path


def decoding_error(format_name: str, detail: str, path: Path | None = None) -> UnreadableSlide:
    """For a library's refusal. An intact file must not be called damaged."""
    if UNKNOWN_KIND.search(detail):
        advice = "export it as OME-TIFF or TIFF from the program that made it"
        return UnreadableSlide(f"it is a kind of {format_name} that Coverslip does not read ({detail}); {advice}", path)
    return UnreadableSlide(f"the {format_name} is damaged or incomplete ({detail})", path)
