"""What a user can change about the reading of a manifest, in a preview, a request or a command."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.slides.manifest import name_key
from coverslip.slides.manifest_columns import REPEATABLE_USES, USES
from coverslip.stats import spelling
from coverslip.tables.cells import title_key

CHANGEABLE_CELLS = ("file", "case", "label")


@dataclass(frozen=True)
class Choices:
    columns: dict[str, str] = field(default_factory=dict)
    """The use of a column, by its title."""
    labels: dict[str, str] = field(default_factory=dict)
    """The answer that a value of the label column stands for. An empty one gives no label."""
    cells: dict[str, str] = field(default_factory=dict)
    """A row's file, case or label, under a key such as `a.png:case`."""
    no_manifest: bool = False
    """Tables among the files are not read."""

    def __post_init__(self) -> None:
        for title, use in self.columns.items():
            if use not in USES:
                raise CoverslipError(f"The column '{title}' cannot be '{use}'. Choose one of: {', '.join(USES)}.")
        for key in self.cells:
            if key.rpartition(":")[2] not in CHANGEABLE_CELLS:
                raise CoverslipError(f"'{key}' is not of the form NAME:file, NAME:case or NAME:label.")

    @classmethod
    def pop_from(cls, options: dict[str, Any]) -> "Choices":
        """Takes the choices out of a command's options, or a request's validated body."""
        names = [choice.name for choice in fields(cls)]
        return cls(**{name: options.pop(name) for name in names if name in options})

    def changes_by_subject(self) -> dict[str, dict[str, str]]:
        changes: dict[str, dict[str, str]] = defaultdict(dict)
        for key, value in self.cells.items():
            subject, _, use = key.rpartition(":")
            changes[name_key(subject)][use] = value
        return dict(changes)

    def misses(self, titles: Iterable[str], subjects: Iterable[str]) -> list[str]:
        """A sentence for each choice that fits no column or row, and so would do nothing."""
        title_keys = set(map(title_key, titles))
        subject_keys = set(map(name_key, subjects))
        columns = [title for title in self.columns if title_key(title) not in title_keys]
        rows = [subject for subject in self.changes_by_subject() if subject not in subject_keys]
        return [
            *(f"No table has a column named '{title}'." for title in columns),
            *(f"No row or file is named '{subject}'." for subject in rows),
        ]

    def followed_by(self, later: "Choices") -> "Choices":
        """Both sets of choices. A column loses its use to one that is chosen for it later."""
        taken = set(later.columns.values()) - set(REPEATABLE_USES)
        columns = {title: use for title, use in self.columns.items() if use not in taken}
        explained = set(map(spelling.key, later.labels))
        labels = {value: answer for value, answer in self.labels.items() if spelling.key(value) not in explained}
        return Choices(columns | later.columns, labels | later.labels, self.cells | later.cells, self.no_manifest)
