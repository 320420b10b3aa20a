"""Who has been shown what a model thinks of a slide. Her later labels of it are no test truth."""

from collections.abc import Iterable

from django.db import connection

from coverslip.accounts.models import User
from coverslip.slides.models import Exposure


def note_exposure(user: User, slide_ids: Iterable[int]) -> None:
    if not (ids := set(slide_ids)):
        return
    # A range, because a list of thousands takes longer to send than its rows do to come back.
    known = Exposure.objects.filter(user=user, slide__gte=min(ids), slide__lte=max(ids))
    ids -= set(known.values_list("slide", flat=True))
    if ids:  # by hand, because Django takes a quarter of a second to write this for 7,000 slides
        rows = ", ".join(f"({user.pk:d}, {pk:d})" for pk in sorted(ids))
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {Exposure._meta.db_table} (user_id, slide_id) VALUES {rows} ON CONFLICT DO NOTHING"
            )
