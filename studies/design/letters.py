"""The mails to readers. Each one lets a reader from outside in, and leaves the link that she holds as it is."""

from collections.abc import Callable

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from coverslip.mail.kinds import Letter, MailKind, SecretLink, colleague
from coverslip.mail.models import Mail
from coverslip.mail.personal import address_for_news
from coverslip.wording import counted
from studies.design.models import Arm, Reader, Stage
from studies.reading.models import Reading


def reader_address(reader: Reader) -> str:
    """Where mail to her goes. It is empty if she has no address, wants no mail, or could not get in."""
    if reader.by_link:
        return reader.email if reader.link_works else ""
    user = reader.user
    if user is None or not (user.is_active and user.wants_mail):
        return ""
    has_access = user.is_superuser or reader.study.project.memberships.filter(user=user).exists()
    return (address_for_news(user) or reader.email) if has_access else ""


def open_reading(reader: Reader) -> Reading | None:
    """The reading that she can work on now, with the number of cases `answered`."""
    return next((reading for reading in reader.progress if reading.state == "open"), None)


def _addressee(mail: Mail) -> Reader | None:
    """The reader, unless her address or her link has changed since the mail was queued."""
    reader = Reader.objects.filter(pk=mail.about, digest=mail.link_digest).select_related("study", "user").first()
    return reader if reader and reader_address(reader) == mail.address else None


def _way_in(reader: Reader, reading: Reading | None) -> list[str | SecretLink]:
    if not reader.by_link:
        return [settings.PUBLIC_URL + (reverse("reading", args=[reading.pk]) if reading else "/")]
    until = timezone.localtime(reader.expires_at)
    return [
        SecretLink("reader-link"),
        f"The link is yours alone and needs no password. Until {until:%-d %B %Y} it takes you back to where you "
        "stopped, on any computer. Do not pass it on.",
    ]


def _compose_link(mail: Mail) -> Letter | None:
    reader = _addressee(mail)
    if reader is None or reader.study.stage == Stage.CLOSED:
        return None
    reading = open_reading(reader)
    organiser = colleague(mail.sender, "The study's organiser")
    if reading:
        opening = f"{organiser} asks you to read {counted(reading.total, 'case')} for a study in Coverslip."
    else:
        opening = (
            f"{organiser} has made you a link to a study in Coverslip. You get a mail when there are cases to read."
        )
    return Letter("Your link to a reader study", [opening, *_way_in(reader, reading)])


def _about_open_reading(subject: str, opening: Callable[[Reading], str]) -> Callable[[Mail], Letter | None]:
    def compose(mail: Mail) -> Letter | None:
        reader = _addressee(mail)
        reading = open_reading(reader) if reader else None
        if reader is None or reading is None:
            return None
        return Letter(subject, [opening(reading), *_way_in(reader, reading)])

    return compose


def _on_beginning(reading: Reading) -> str:
    cases = counted(reading.total, "case")
    if reading.arm == Arm.ADJUDICATION:
        return f"The readers of your study in Coverslip are tied on {cases}, which you are asked to settle."
    return f"Your study in Coverslip has begun. It has {cases} for you to read."


def _on_second_arm(reading: Reading) -> str:
    cases = counted(reading.total, "case")
    return f"The second part of your study in Coverslip has begun. You see the {cases} again, with a model's findings."


def _on_progress(reading: Reading) -> str:
    answered = reading.votes.filter(current=True).count()
    if answered == reading.total:
        return "You have answered all cases of your study in Coverslip. Please hand your answers in."
    return (
        f"You have answered {answered} of {counted(reading.total, 'case')} of your study in Coverslip. Please read on."
    )


READER_LINK = MailKind("reader-link", _compose_link)
READING_BEGUN = MailKind("reading-begun", _about_open_reading("You have cases to read", _on_beginning))
SECOND_ARM = MailKind("second-arm", _about_open_reading("The second part of your reading has begun", _on_second_arm))
REMINDER = MailKind("reminder", _about_open_reading("A reminder of your reader study", _on_progress))
KINDS = (READER_LINK, READING_BEGUN, SECOND_ARM, REMINDER)
