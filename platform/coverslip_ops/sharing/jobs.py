"""The job kind of the export under pseudonyms."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class SharingArguments(TypedDict):
    split: str
    columns: list[str]
    """The titles of the further columns that go along."""
    lab_names: bool
    scanner_names: bool
    channel_names: bool
    out: str | None


# An erasure stops the kinds that begin with `export-`, and deletes their files.
EXPORT_PSEUDONYMOUS = JobKind[SharingArguments](
    "export-pseudonymous",
    Queue.SHORT,
    "coverslip_ops.sharing.exporter:run_pseudonymous_export",
    file_arguments=("out",),
)
