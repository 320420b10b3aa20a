"""Who has been shown what a model thinks of a slide. Her later labels of it are no test truth."""

from collections.abc import Iterable

from coverslip.accounts.models import User
from coverslip.slides.models import Exposure


def note_exposure(user: User, slide_ids: Iterable[int]) -> None:
    if not (ids := set(slide_ids)):
        return
    # A range, because a list of thousands takes longer to send than its rows do to come back.
    known = Exposure.objects.filter(user=user, slide__gte=min(ids), slide__lte=max(ids))
    ids -= set(known.values_list("slide", flat=True))
    Exposure.objects.bulk_create([Exposure(user=user, slide_id=pk) for pk in ids], ignore_conflicts=True)
