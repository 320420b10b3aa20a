"""Telling readers that they have cases to read: when a reading begins, after the washout, and when it lies idle."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.mail.kinds import MailKind
from coverslip.mail.models import Mail, MailState
from coverslip.mail.outbox import mail_is_set_up, queue_mail
from coverslip.notifications.models import NotificationKind
from coverslip.notifications.notifying import announce_once, is_announced, notify
from coverslip.projects.models import ProjectState
from coverslip.recency import is_recent, recent
from studies.design import letters
from studies.design.drafts import lock_study
from studies.design.letters import open_reading, reader_address
from studies.design.models import UNDER_WAY, Arm, Reader
from studies.reading.models import Reading

NEWS_FOR = timedelta(days=14)
REMIND_AFTER = timedelta(days=7)
GIVE_UP_AFTER = timedelta(days=27)  # so there are three reminders at most
BETWEEN_REMINDERS = timedelta(hours=1)


def mail_reader(kind: MailKind, reader: Reader, by: User | None) -> None:
    project = reader.study.project
    queue_mail(kind, reader_address(reader), about=reader.pk, by=by, project=project, link_digest=reader.digest)


def announce_reading(reader: Reader, arm: str, by: User | None) -> None:
    """Somebody with an account is told in the site, and her notifications are mailed. Others get a mail at once."""
    is_second = arm == Arm.ASSISTED
    account = None if reader.by_link else reader.user
    if account:
        kind = NotificationKind.SECOND_ARM if is_second else NotificationKind.TO_READ
        path = reverse("reading", args=[reader.readings.get(arm=arm).pk])
        notify([account], kind, project=reader.study.project, path=path, by=by)
    if mail_is_set_up() and reader_address(reader) and not (account and account.email):
        mail_reader(letters.SECOND_ARM if is_second else letters.READING_BEGUN, reader, by or reader.linked_by)


def _unfinished_readings() -> QuerySet[Reading]:
    under_way = {"reader__study__stage__in": UNDER_WAY, "reader__study__project__state": ProjectState.READY}
    readings = Reading.objects.filter(handed_in_at=None, opens_at__lte=timezone.now(), **under_way)
    return readings.select_related("reader__study", "reader__user").defer("order")


def announce_second_arms() -> None:
    """Tell each reader whose washout is over, unless she has begun already."""
    for reading in _unfinished_readings().filter(recent("opens_at", NEWS_FOR), arm=Arm.ASSISTED, votes=None):
        key = f"reader {reading.reader_id} second arm {reading.opens_at}"
        if reading.state != "open" or is_announced(key):
            continue
        with transaction.atomic():
            if announce_once(key, reading.reader.study.project):
                announce_reading(reading.reader, reading.arm, by=None)


def _mails_to(reader_ids: list[int]) -> QuerySet[Mail]:
    return Mail.objects.filter(kind__in=[kind.name for kind in letters.KINDS], about__in=reader_ids)


def remind_idle_readers() -> None:
    """Remind each reader after a week without an answer from her or a mail to her."""
    if not mail_is_set_up():
        return
    for reading in _unfinished_readings().filter(opens_at__lt=timezone.now() - REMIND_AFTER):
        reader = reading.reader
        active_at = reading.votes.values_list("created_at", flat=True).last() or reading.opens_at
        if reading.state == "open" and _is_idle(reader, active_at) and reader_address(reader):
            with transaction.atomic():
                lock_study(reader.study)
                if _is_idle(reader, active_at):  # again, as another worker may have come first
                    mail_reader(letters.REMINDER, reader, reader.linked_by)


def _is_idle(reader: Reader, active_at: datetime) -> bool:
    if is_recent(active_at, REMIND_AFTER) or not is_recent(active_at, GIVE_UP_AFTER):
        return False
    mails = _mails_to([reader.pk])
    return not (mails.filter(recent("created_at", REMIND_AFTER)) | mails.filter(state=MailState.WAITING)).exists()


@transaction.atomic
def remind_reader(*, reader: Reader, by: User | None) -> None:
    lock_study(reader.study)
    reader.refresh_from_db()
    if not open_reading(reader):
        raise CoverslipError(f"{reader} has nothing to read now.")
    if not reader_address(reader):
        way_out = "Make a new link, and give an address for it." if reader.by_link else "Remind them yourself."
        raise CoverslipError(f"No mail can go to {reader}. {way_out}")
    reminders = _mails_to([reader.pk]).filter(kind=letters.REMINDER.name, link_digest=reader.digest)
    if reminders.filter(recent("created_at", BETWEEN_REMINDERS)).exists():
        raise CoverslipError(f"{reader} has been reminded within the last hour.")
    mail_reader(letters.REMINDER, reader, by)
    record_event(by, "sent reminder", reader.study, reader=reader.pk)


@dataclass(frozen=True)
class ReaderMail:
    """What the study's page shows of the mail to one reader."""

    reader: Reader
    latest: Mail | None
    can_remind: bool

    @property
    def was_reminder(self) -> bool:
        return self.latest is not None and self.latest.kind == letters.REMINDER.name


def mail_of_readers(readers: Sequence[Reader]) -> list[ReaderMail]:
    if not mail_is_set_up():
        return [ReaderMail(reader, None, can_remind=False) for reader in readers]
    mails = _mails_to([reader.pk for reader in readers])
    latest = {(mail.about, mail.link_digest): mail for mail in mails}
    rows = []
    for reader in readers:
        can_remind = bool(open_reading(reader) and reader_address(reader))
        rows.append(ReaderMail(reader, latest.get((reader.pk, reader.digest)), can_remind))
    return rows
