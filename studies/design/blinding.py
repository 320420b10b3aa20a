"""Keeping a study's slides from its readers, and saying where that cannot be done."""

from django.db.models import Q

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.projects.access import is_admin
from coverslip.slides.models import Embargo, Exposure, Slide
from coverslip.wording import counted
from studies.design.drafts import lock_study
from studies.design.evidence import seen_cases
from studies.design.models import UNDER_WAY, Reader, Study

ADMIN_FLAG = "is an admin of the project, and so could look up the cases"


def _holder(study: Study) -> str:
    return f"study:{study.pk}"


def impose_embargo(study: Study) -> None:
    """A patient's other slides go too, as their labels give the answer away."""
    slides = Slide.objects.filter(case__in=study.items.values("slide__case")).values_list("pk", flat=True)
    users = study.readers.filter(user__guest=False).values_list("user", flat=True)
    embargoes = (Embargo(slide_id=slide, user_id=user, holder=_holder(study)) for user in users for slide in slides)
    Embargo.objects.bulk_create(embargoes, ignore_conflicts=True, batch_size=500)


def extend_embargoes(slide: Slide) -> None:
    """For when a slide may have joined a case."""
    for study in Study.objects.filter(stage__in=UNDER_WAY, items__slide__case=slide.case_id).distinct():
        lock_study(study)  # it may be closing just now
        if study.stage in UNDER_WAY:
            impose_embargo(study)


def lift_embargo(study: Study) -> None:
    Embargo.objects.filter(holder=_holder(study)).delete()


def flags_of(reader: Reader) -> list[str]:
    """Why this reader may know more than the others. Each follows her name in a sentence."""
    user, study = reader.user, reader.study
    if user is None or user.guest:
        return []
    drawn, labelled = Revision.objects.filter(editor=user), Label.objects.filter(author=user)
    cases, flags = study.items.filter(teaching=False), []
    if count := cases.filter(Q(slide__in=drawn.values("slide")) | Q(slide__in=labelled.values("slide"))).count():
        flags.append(f"annotated or labelled the slide of {counted(count, 'case')}")
    if count := cases.filter(slide__in=Exposure.objects.filter(user=user).values("slide")).count():
        flags.append(f"had seen a model's prediction for {counted(count, 'case')}")
    taught = Q(pk=None)
    if study.version:
        taught |= Q(slide__case__in=seen_cases(study), created_at__lt=study.version.created_at)
    if study.cross_validation:
        slides = [entry.id for entry in study.cross_validation.snapshot.slides]
        taught |= Q(slide__in=slides, created_at__lt=study.cross_validation.job.created_at)
    if drawn.filter(taught).exists() or labelled.filter(taught).exists():
        flags.append("supplied labels that the model was trained or tuned on")
    return flags + [ADMIN_FLAG] * is_admin(user, study.project)


def note_admin(reader: Reader) -> None:
    """Roles can change while a study is open."""
    if reader.user and ADMIN_FLAG not in reader.flags and is_admin(reader.user, reader.study.project):
        reader.flags.append(ADMIN_FLAG)
        reader.save(update_fields=["flags"])
