"""Records who has seen a model's prediction for a slide. Her later labels of it do not count as test truth."""

from collections.abc import Iterable

from django.db import connection

from coverslip.accounts.models import User
from coverslip.slides.models import Exposure


def record_exposure(user: User, slide_ids: Iterable[int]) -> None:
    shown_ids = set(slide_ids)
    if not shown_ids:
        return
    # A range, because a list of thousands takes longer to send than its rows do to come back.
    recorded = Exposure.objects.filter(user=user, slide__gte=min(shown_ids), slide__lte=max(shown_ids))
    new_ids = shown_ids - set(recorded.values_list("slide", flat=True))
    if new_ids:
        _insert_exposures(user, sorted(new_ids))


def _insert_exposures(user: User, slide_ids: list[int]) -> None:
    """In plain SQL, because Django takes a quarter of a second to write this statement for 7,000 slides."""
    table = Exposure._meta.db_table
    rows = ", ".join(f"({user.pk:d}, {slide_id:d})" for slide_id in slide_ids)
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {table} (user_id, slide_id) VALUES {rows} ON CONFLICT DO NOTHING")
