"""Keeping a study's slides from its readers, and saying where that cannot be done."""

from django.db.models import Q

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.projects.access import is_admin
from coverslip.slides.models import Embargo, Exposure, Slide
from coverslip.wording import counted
from studies.design.case_slides import items_showing, slides_of
from studies.design.drafts import lock_study
from studies.design.models import UNDER_WAY, Reader, Study

ADMIN_FLAG = "is an admin of the project, and so could look up the cases"


def _embargo_holder(study: Study) -> str:
    return f"study:{study.pk}"


def impose_embargo(study: Study) -> None:
    """Hide the study's slides from its readers. A patient's other slides go too: their labels give the answer away."""
    case_ids = slides_of(study, study.items.all()).values("case")
    slide_ids = Slide.objects.filter(case__in=case_ids).values_list("pk", flat=True)
    user_ids = study.readers.filter(user__guest=False).values_list("user", flat=True)
    embargoes = []
    for user_id in user_ids:
        for slide_id in slide_ids:
            embargoes.append(Embargo(slide_id=slide_id, user_id=user_id, holder=_embargo_holder(study)))
    Embargo.objects.bulk_create(embargoes, ignore_conflicts=True, batch_size=500)


def extend_embargoes(slide: Slide) -> None:
    """Hide a slide that may have joined a case from the readers of that case's open studies."""
    of_its_case = items_showing(list(Slide.objects.filter(case=slide.case_id).values_list("pk", flat=True)))
    for study in Study.objects.filter(stage__in=UNDER_WAY, pk__in=of_its_case.values("study")):
        lock_study(study)  # it may be closing just now
        if study.stage in UNDER_WAY:
            impose_embargo(study)


def lift_embargo(study: Study, user: User | None = None) -> None:
    """Show the study's slides again to one user, or to all."""
    embargoes = Embargo.objects.filter(holder=_embargo_holder(study))
    if user:
        embargoes = embargoes.filter(user=user)
    embargoes.delete()


def blinding_flags(reader: Reader) -> list[str]:
    """Why this reader may know more than the others. Each follows her name in a sentence."""
    user = reader.user
    study = reader.study
    if user is None or user.guest:
        return []
    revisions = Revision.objects.annotations().filter(editor=user)
    labels = Label.objects.filter(author=user)
    flags = []
    worked_on = _count_cases(study, Q(pk__in=revisions.values("slide")) | Q(pk__in=labels.values("slide")))
    if worked_on:
        article = "a" if study.whole_cases else "the"
        flags.append(f"annotated or labelled {article} slide of {counted(worked_on, 'case')}")
    exposed = _count_cases(study, Q(pk__in=Exposure.objects.filter(user=user).values("slide")))
    if exposed:
        flags.append(f"had seen a model's prediction for {counted(exposed, 'case')}")
    used_by_model = _used_by_model(study)
    if revisions.filter(used_by_model).exists() or labels.filter(used_by_model).exists():
        flags.append("supplied labels that the model was trained or tuned on")
    if is_admin(user, study.project):
        flags.append(ADMIN_FLAG)
    return flags


def _count_cases(study: Study, condition: Q) -> int:
    """How many cases of a draft show a slide that meets the condition."""
    cases = study.items.filter(teaching=False)
    slides = slides_of(study, cases).filter(condition)
    if study.whole_cases:
        return cases.filter(slide__case__in=slides.values("case")).count()
    return cases.filter(slide__in=slides).count()


def _used_by_model(study: Study) -> Q:
    """Matches the revisions or labels that the study's version or its folds may have learnt from."""
    used = Q(pk=None)
    if study.version:
        used |= Q(slide__case__in=study.version.seen_cases, created_at__lt=study.version.created_at)
    if study.cross_validation:
        slide_ids = [entry.id for entry in study.cross_validation.snapshot.slides]
        used |= Q(slide__in=slide_ids, created_at__lt=study.cross_validation.job.created_at)
    return used


def flag_if_admin(reader: Reader) -> None:
    """Flag a reader who has become an admin since the study opened."""
    if reader.user and ADMIN_FLAG not in reader.flags and is_admin(reader.user, reader.study.project):
        reader.flags.append(ADMIN_FLAG)
        reader.save(update_fields=["flags"])
