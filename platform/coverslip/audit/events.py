from django.db.models import Model

from coverslip.accounts.models import User
from coverslip.audit.models import Event


def record(actor: User | None, action: str, subject: Model, **details: object) -> None:
    """Subjects go by id alone, since names of slides and cases may identify a patient."""
    kind = str(subject._meta.model_name)
    project_id = subject.pk if kind == "project" else getattr(subject, "project_id", None)
    Event.objects.create(
        actor=actor, project_id=project_id, action=action, subject_type=kind, subject_id=subject.pk, details=details
    )
