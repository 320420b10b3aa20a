"""What a study's report calls its references, measures and readers."""

from coverslip.reports.formatting import Format, format_area, format_share
from coverslip.stats.study import Reader

MAX_NAMES = 5
REFERENCES = {
    "truth": "the known truth",
    "consensus": "the experts’ consensus",
    "others": "the consensus of the other experts",
}
MEASURES = {
    "sensitivity": "Positives found (sensitivity)",
    "specificity": "Negatives cleared (specificity)",
    "accuracy": "Right answers (accuracy)",
    "auc": "Area under the ROC curve",
}


def measure_format(measure: str) -> Format:
    """The format for one of the `MEASURES`."""
    return format_area if measure == "auc" else format_share


def group_label(group: str) -> str:
    return f"Average {group}"


def reader_label(reader: Reader) -> str:
    """The name, with a dagger if the reader is flagged."""
    return f"{reader.name} †" if reader.flag else reader.name
