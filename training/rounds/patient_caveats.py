"""The caveat for slides that came without a case."""

from coverslip.projects.models import Project
from training.rounds.snapshot_records import Snapshot

PATIENTS_UNKNOWN = (
    "Some slides came without a case, so each counts as a patient of its own. If a patient has several, the model may "
    "be measured on somebody it has learnt from, and will look better than it is. Before a round uses them, say whose "
    "they are: join them under Cases, or import a spreadsheet with the columns file and case."
)


def caveats_on_patients(project: Project, snapshot: Snapshot) -> list[str]:
    """A warning if a slide came without a case, so that one patient may be in both training and validation."""
    assumed_case_ids = set(project.cases.filter(assumed=True).order_by().values_list("pk", flat=True))
    if any(entry.case_id in assumed_case_ids for entry in snapshot.slides):
        return [PATIENTS_UNKNOWN]
    return []
