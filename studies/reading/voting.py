"""A reader's way through a study: her order, her votes, and handing in."""

import random
from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from annotations.labels.answers import is_overtaken
from coverslip.accounts.models import User
from coverslip.audit.events import note, record
from coverslip.errors import CoverslipError
from coverslip.projects.models import Membership
from coverslip.wording import counted
from studies.design.blinding import note_admin
from studies.design.drafts import lock_study
from studies.design.models import Arm, Item, Reader, working_links
from studies.reading.models import Reading

REFUSALS = {
    "handed-in": "These answers have been handed in, so they cannot change.",
    "ended": "The study has ended, so it takes no more votes.",
    "waiting": "The second part has not begun yet.",
}


def readings_of(user: User) -> QuerySet[Any]:
    """The only way from a request to a reading. It ends with a guest's link, or a member's place in the project."""
    own = Reading.objects.filter(reader__user=user)
    if user.guest:
        own = own.filter(reader__in=working_links().filter(user=user))
    elif not user.is_superuser:
        own = own.filter(reader__study__project__in=Membership.objects.filter(user=user).values("project"))
    return own.select_related("reader__study")


def start_reading(reader: Reader, arm: str, cases: Iterable[int], examples: Iterable[int] = (), **fields: Any) -> None:
    shown, asked = list(examples), list(cases)
    for part in (shown, asked):
        random.SystemRandom().shuffle(part)
    reader.readings.create(arm=arm, order=shown + asked, examples=len(shown), **fields)


def item_at(reading: Reading, place: int) -> Item:
    if reading.state != "open" or place >= len(reading.order):
        raise Http404
    return Item.objects.select_related("slide").defer("findings").get(pk=reading.order[place])


def answers_of(reading: Reading) -> list[str | None]:
    """Her own answer at each place."""
    given = dict(reading.votes.filter(current=True).values_list("item", "answer"))
    return [given.get(item) for item in reading.order]


def _lock(reading: Reading) -> None:
    lock_study(reading.reader.study)
    reading.refresh_from_db(fields=["handed_in_at"])


@transaction.atomic
def cast_vote(*, reading: Reading, place: int, answer: str, seconds: float, request_id: UUID | None = None) -> None:
    _lock(reading)
    if request_id and reading.votes.filter(request_id=request_id).exists():
        return
    if reading.state != "open":
        raise CoverslipError(REFUSALS[reading.state])
    if not reading.examples <= place < len(reading.order):
        raise CoverslipError("There is no case to vote on at this place.")
    if answer not in (choices := reading.reader.study.choices):
        raise CoverslipError(f"'{answer}' is not one of: {', '.join(choices)}.")
    current = reading.votes.filter(item=reading.order[place], current=True)
    late = is_overtaken(request_id, current.values_list("request_id", flat=True).first())
    if not late:
        current.update(current=False)
    reading.votes.create(
        item_id=reading.order[place], answer=answer, seconds=seconds, request_id=request_id, current=not late
    )
    note_admin(reading.reader)
    if voter := reading.reader.user:
        note(voter, "voted", reading.reader.study)


@transaction.atomic
def hand_in(*, reading: Reading) -> None:
    """Makes her votes final, and starts the washout before a second arm."""
    _lock(reading)
    reader, study = reading.reader, reading.reader.study
    if reading.handed_in_at:
        return
    if reading.state != "open":
        raise CoverslipError(REFUSALS[reading.state])
    if missing := reading.total - reading.votes.filter(current=True).count():
        raise CoverslipError(f"There is no answer yet for {counted(missing, 'case')}.")
    reading.handed_in_at = timezone.now()
    reading.save(update_fields=["handed_in_at"])
    if reading.arm == Arm.UNAIDED and study.second_arm:
        opens_at = reading.handed_in_at + timedelta(days=study.washout_days)
        start_reading(reader, Arm.ASSISTED, reading.order[reading.examples :], opens_at=opens_at)
    record(reader.user, "handed in reading", study, reader=reader.pk, arm=reading.arm)
