"""The people whose work an archive holds. They are matched to accounts here only where the importing admin says so."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from coverslip.accounts.models import User
from coverslip.accounts.users import create_guest
from coverslip.errors import CoverslipError, DamagedFile
from coverslip.storage.safe_zip import SafeZipReader
from coverslip.wording import listed
from coverslip_ops.archive.contents import PEOPLE_FILE
from coverslip_ops.archive.row_reader import report_as_damage

MAX_PEOPLE = 10_000
MAX_NAME_LENGTH = 150


@dataclass
class Person:
    archive_id: int
    username: str
    name: str
    account: User | None = None
    """The account here that is credited with the work."""


def describe_people(user_ids: Collection[int]) -> list[dict[str, Any]]:
    """The content of an archive's `PEOPLE_FILE`."""
    people = []
    for user in User.objects.order_by("pk"):
        if user.pk in user_ids:
            username = "" if user.guest else user.username
            people.append({"id": user.pk, "username": username, "name": str(user)})
    return people


def read_people(archive: SafeZipReader, mapping: str) -> list[Person]:
    """The archive's people with their accounts. `mapping` is THERE=HERE,... or just NAME where both are the same."""
    with report_as_damage(PEOPLE_FILE):
        people = [_parse_person(entry) for entry in archive.json(PEOPLE_FILE)]
    if len(people) > MAX_PEOPLE:
        raise DamagedFile(f"it names more than {MAX_PEOPLE:,} people")
    usernames = [person.username for person in people if person.username]
    accounts = _find_accounts(usernames, mapping)
    for person in people:
        person.account = accounts.get(person.username)
    return people


def _parse_person(entry: dict[str, Any]) -> Person:
    return Person(int(entry["id"]), entry["username"].casefold(), str(entry["name"])[:MAX_NAME_LENGTH])


def _find_accounts(usernames: list[str], mapping: str) -> dict[str, User]:
    """The accounts that the mapping names, by username in the archive."""
    accounts: dict[str, User] = {}
    for pair in filter(str.strip, mapping.split(",")):
        there, _, here = pair.partition("=")
        there = there.strip()
        here = here.strip() or there
        if usernames.count(there.casefold()) != 1:
            known = listed(usernames, 30) or "none"
            raise CoverslipError(f"The archive has no work of '{there}'. Its people: {known}.")
        account = User.objects.filter(username__iexact=here, guest=False).first()
        if not account:
            raise CoverslipError(f"There is no user '{here}' here.")
        if account in accounts.values():
            raise CoverslipError(f"{account.username} can stand for only one of the archive's people.")
        accounts[there.casefold()] = account
    return accounts


def create_guests(people: list[Person]) -> dict[int, int]:
    """Make a guest for each person without an account. Returns everybody's user id by the id in the archive.

    A guest has no password, and only a new link of a study could sign one in.
    """
    user_ids = {}
    with report_as_damage(PEOPLE_FILE):
        for person in people:
            user = person.account or create_guest(name=person.name)
            user_ids[person.archive_id] = user.pk
    return user_ids
