"""Who reads a study."""

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.stats.study import FIRST_OPINION
from studies.design.drafts import lock_draft
from studies.design.models import Group, Reader, Study


@transaction.atomic
def add_reader(
    *,
    study: Study,
    by: User | None,
    group: str = Group.EXPERTS,
    name: str = "",
    username: str = "",
    simulated: bool = False,
) -> Reader:
    """Add a member of the project by her `username`, or somebody from outside by her `name`."""
    lock_draft(study)
    user = _find_member(study, username, by) if username else None
    if user and not name:
        name = str(user)
    name = " ".join(name.split())
    if not name:
        raise CoverslipError("Give the reader's name, or choose a member of the project.")
    if user and study.readers.filter(user=user).exists():
        raise CoverslipError(f"{user} is in this study already.")
    if name.casefold() == FIRST_OPINION.casefold():
        raise CoverslipError(f"In reports, '{FIRST_OPINION}' means the project's labels. Choose another name.")
    if any(other.name.casefold() == name.casefold() for other in study.readers.all()):
        raise CoverslipError(f"The study has a reader named {name} already.")
    if group == Group.ADJUDICATOR:
        adjudicator = study.readers.filter(group=group).first()
        if adjudicator:
            raise CoverslipError(f"{adjudicator} is the adjudicator, and a study has only one.")
    reader = study.readers.create(name=name, group=group, user=user, simulated=simulated)
    record_event(by, "added reader", study, reader=reader.pk, group=group)
    return reader


def _find_member(study: Study, username: str, by: User | None) -> User:
    user = User.objects.filter(username__iexact=username).first()
    if user is None or not (user == by or study.project.memberships.filter(user=user).exists()):
        raise CoverslipError(f"No member of the project has the user name '{username}'. Add a reader by name instead.")
    return user


@transaction.atomic
def remove_reader(*, reader: Reader, by: User | None) -> None:
    lock_draft(reader.study)
    record_event(by, "removed reader", reader.study, reader=reader.pk)
    reader.delete()
