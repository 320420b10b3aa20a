"""Readings: starting one, casting votes, and handing in."""

import random
from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from annotations.labels.answers import is_older_request
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity, record_event
from coverslip.errors import CoverslipError
from coverslip.projects.models import Membership
from coverslip.stats.study import NOT_CLASSIFIABLE
from coverslip.wording import counted
from studies.design.blinding import flag_if_admin
from studies.design.drafts import lock_study
from studies.design.models import LINK_DAYS, Arm, Item, ItemSlide, Reader, working_links
from studies.reading.models import Reading

REFUSALS = {
    "handed-in": "These answers have been handed in, so they cannot change.",
    "ended": "The study has ended, so it takes no more votes.",
    "waiting": "The second part has not begun yet.",
}


def visible_readings(user: User) -> QuerySet[Any]:
    """The user's own readings, for as long as a guest's link works or a member is in the project."""
    readings = Reading.objects.filter(reader__user=user)
    if user.guest:
        readings = readings.filter(reader__in=working_links().filter(user=user))
    elif not user.is_superuser:
        readings = readings.filter(reader__study__project__in=Membership.objects.filter(user=user).values("project"))
    return readings.select_related("reader__study")


def start_reading(reader: Reader, arm: str, cases: Iterable[int], examples: Iterable[int] = (), **fields: Any) -> None:
    """Create a reading of the examples and then the cases, given as item ids, each in a random order."""
    example_order = _shuffled(examples)
    reader.readings.create(arm=arm, order=example_order + _shuffled(cases), examples=len(example_order), **fields)


def restart_readings(reader: Reader) -> None:
    """Delete her votes, and let her start afresh. The reading gets a new id, so that no vote on its way finds it."""
    first = reader.readings.exclude(arm=Arm.ASSISTED).first()
    reader.readings.all().delete()
    if first:
        examples = first.order[: first.examples]
        start_reading(reader, first.arm, first.order[first.examples :], examples, opens_at=first.opens_at)


def _shuffled(item_ids: Iterable[int]) -> list[int]:
    order = list(item_ids)
    random.SystemRandom().shuffle(order)
    return order


def item_at(reading: Reading, place: int) -> Item:
    if reading.state != "open" or place >= len(reading.order):
        raise Http404
    return Item.objects.select_related("slide").defer("findings").get(pk=reading.order[place])


def slide_at(item: Item, number: int) -> ItemSlide:
    """One of the slides that an item shows, counting from 0. Outside studies of whole cases there is only one."""
    slides = list(item.slides.select_related("slide").defer("findings"))
    slides = slides or [ItemSlide(item=item, slide=item.slide, view=item.view)]
    if number >= len(slides):
        raise Http404
    return slides[number]


def current_reasons(reading: Reading) -> list[dict[str, Any]]:
    """What the reader has said about the cases that she finds not classifiable, each with its place."""
    places = {item_id: place for place, item_id in enumerate(reading.order)}
    votes = reading.votes.filter(current=True).exclude(reason="", remark="")
    return [{"place": places[vote.item_id], "reason": vote.reason, "remark": vote.remark} for vote in votes]


def current_answers(reading: Reading) -> list[str | None]:
    """The reader's answer at each place of the reading, or None."""
    given = dict(reading.votes.filter(current=True).values_list("item", "answer"))
    return [given.get(item) for item in reading.order]


def _lock(reading: Reading) -> None:
    lock_study(reading.reader.study)
    if not Reading.objects.filter(pk=reading.pk, reader__user=reading.reader.user).exists():
        raise Http404  # her link has been reissued since the request arrived
    reading.refresh_from_db(fields=["handed_in_at"])


@transaction.atomic
def cast_vote(
    *,
    reading: Reading,
    place: int,
    answer: str,
    seconds: float,
    request_id: UUID | None = None,
    replaces: str = "",
    reason: str = "",
    remark: str = "",
) -> None:
    """Store a vote. A repeated request is ignored, and one that arrives after a newer vote is kept as history.

    `replaces` is the vote that her page showed. If that one stands, this one is newer whatever her clock says.
    """
    _lock(reading)
    if request_id and reading.votes.filter(request_id=request_id).exists():
        return
    if reading.state != "open":
        raise CoverslipError(REFUSALS[reading.state])
    if not reading.examples <= place < len(reading.order):
        raise CoverslipError("There is no case to vote on at this place.")
    choices = reading.reader.study.choices
    if answer not in choices:
        raise CoverslipError(f"'{answer}' is not one of: {', '.join(choices)}.")
    if (reason or remark) and answer != NOT_CLASSIFIABLE:
        raise CoverslipError(f"Only the answer '{NOT_CLASSIFIABLE}' takes a reason.")
    item_id = reading.order[place]
    current = reading.votes.filter(item=item_id, current=True)
    unseen_request_id = current.exclude(answer=replaces).values_list("request_id", flat=True).first()
    late = is_older_request(request_id, unseen_request_id)
    if not late:
        current.update(current=False)
    given = {"answer": answer, "reason": reason, "remark": remark, "seconds": seconds}
    reading.votes.create(item_id=item_id, request_id=request_id, current=not late, **given)
    flag_if_admin(reading.reader)
    if voter := reading.reader.user:
        record_activity(voter, "voted", reading.reader.study)


@transaction.atomic
def hand_in(*, reading: Reading) -> None:
    """Make the reader's votes final, and start the washout before a second arm."""
    _lock(reading)
    reader = reading.reader
    study = reader.study
    if reading.handed_in_at:
        return
    if reading.state != "open":
        raise CoverslipError(REFUSALS[reading.state])
    missing = reading.total - reading.votes.filter(current=True).count()
    if missing:
        raise CoverslipError(f"There is no answer yet for {counted(missing, 'case')}.")
    reading.handed_in_at = timezone.now()
    reading.save(update_fields=["handed_in_at"])
    if reading.arm == Arm.UNAIDED and study.second_arm:
        opens_at = reading.handed_in_at + timedelta(days=study.washout_days)
        start_reading(reader, Arm.ASSISTED, reading.order[reading.examples :], opens_at=opens_at)
        # She is told to open her link again then, however late she has handed in.
        needed_until = opens_at + timedelta(days=LINK_DAYS)
        working_links().filter(pk=reader.pk, expires_at__lt=needed_until).update(expires_at=needed_until)
    record_event(reader.user, "handed in reading", study, reader=reader.pk, arm=reading.arm)
