"""What the ledger says about one erasure or removal. It holds ids and times, and no name."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet

RESTORED = "restored"
"""The action of the entry with which a restored installation begins its line."""
# A restore can give an id out again, so a row is known by its id together with a time that never changes.
CREATION_TIMES = {
    "accounts.user": "date_joined",
    "accounts.token": "created_at",
    "jobs.job": "created_at",
    "projects.project": "created_at",
    "projects.invitation": "project__created_at",
    "slides.slide": "created_at",
    "slides.folder": "project__created_at",
    "studies.study": "created_at",
    "studies.reader": "study__created_at",
}
AnyModel = TypeVar("AnyModel", bound=Model)


@dataclass(frozen=True)
class Row:
    model: str
    id: int
    created_at: str

    @classmethod
    def of(cls, instance: Model) -> "Row":
        label = instance._meta.label_lower
        created_at = attrgetter(CREATION_TIMES[label].replace("__", "."))(instance)
        return cls(label, instance.pk, created_at.isoformat())


@dataclass(frozen=True)
class Entry:
    """`line` is the installation that wrote it, and `action` that of the audit event."""

    id: str
    line: str
    at: str
    action: str
    rows: list[Row] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def find(self, model: type[AnyModel]) -> QuerySet[AnyModel]:
        """Those of its rows of this model that the database has."""
        label = model._meta.label_lower
        wanted = Q(pk__in=[])
        for row in self.rows:
            if row.model == label:
                wanted |= Q(pk=row.id, **{CREATION_TIMES[label]: row.created_at})
        return model._default_manager.filter(wanted)
