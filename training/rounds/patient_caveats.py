"""Where nobody has said whose a slide is, a model may be measured on a patient that it has learnt from."""

from coverslip.projects.models import Project
from training.rounds.snapshot_records import Snapshot

PATIENTS_UNKNOWN = (
    "Some slides came without a case, so each counts as a patient of its own. If a patient has several, the model may "
    "be measured on somebody it has learnt from, and will look better than it is. Before a round uses them, say whose "
    "they are: join them under Cases, or import a spreadsheet with the columns file and case."
)


def caveats_on_patients(project: Project, snapshot: Snapshot) -> list[str]:
    assumed = set(project.cases.filter(assumed=True).order_by().values_list("pk", flat=True))
    return [PATIENTS_UNKNOWN] * any(entry.case_id in assumed for entry in snapshot.slides)
