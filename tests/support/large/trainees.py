"""A trainee's work in the synthetic project: some waits, some has come back, and some a round has learnt from."""

from django.db.models import Max

from annotations.approval.models import Feedback, Outcome
from annotations.labels.models import Label
from annotations.shapes.models import Revision, Shape
from coverslip.accounts.models import User
from coverslip.projects.models import Project
from training.rounds.contributions import find_contributions, store_contributions

SLIDES_APART = 10


def add_trainees_work(project: Project, trainee: User, reviewer: User) -> None:
    """The last outline on every tenth annotated slide becomes his, and every other one of those is returned."""
    outlines = Revision.objects.classed().filter(slide__project=project)
    last_ids = outlines.values("slide").annotate(last=Max("id")).order_by("-last").values_list("last", flat=True)
    revision_ids = list(last_ids)[::SLIDES_APART]
    his = Revision.objects.filter(pk__in=revision_ids)
    Shape.objects.filter(pk__in=his.values("shape")).update(author=trainee)
    his.update(approved=False, editor=trainee)
    his.filter(pk__in=revision_ids[1::2]).update(returned=True)
    feedback = []
    labels = []
    for revision in his.only("slide"):
        about = {"slide_id": revision.slide_id, "shape_before": revision, "shape_after": revision}
        feedback.append(Feedback(trainee=trainee, reviewer=reviewer, outcome=Outcome.RETURNED, remark="Wide", **about))
        labels.append(Label(slide_id=revision.slide_id, author=trainee, answer="positive", approved=False))
    Feedback.objects.bulk_create(feedback)
    Label.objects.bulk_create(labels)


def add_contributions(project: Project) -> None:
    """The promoted version's round gets all shapes as new ones, as a first round does."""
    first = project.rounds.earliest("number")
    promoted = project.rounds.get(version__promoted=True)
    contributions = find_contributions(first, first.snapshot.slides)
    for contribution in contributions:
        contribution.round = promoted
    store_contributions(promoted, contributions)
