"""Whose work an archive holds. A name in it gives no claim to an account here, unless the importing admin says so."""

from collections.abc import Collection
from typing import Any

from coverslip.accounts.models import User
from coverslip.accounts.users import create_guest
from coverslip.errors import CoverslipError, Damaged
from coverslip.storage.safe_zip import SafeZipReader
from coverslip.wording import listed
from coverslip_ops.archive.contents import PEOPLE_FILE
from coverslip_ops.archive.row_reader import blaming

MOST_PEOPLE, NAME_LENGTH = 10_000, 150
Person = tuple[int, str, User | None]


def describe_people(ids: Collection[int]) -> list[dict[str, Any]]:
    people = (each for each in User.objects.order_by("pk") if each.pk in ids)
    return [{"id": each.pk, "username": "" if each.guest else each.username, "name": str(each)} for each in people]


def read_people(parcel: SafeZipReader, mapping: str) -> list[Person]:
    """Each one's id, name and account here. `mapping` is THERE=HERE,... or just NAME where both are the same."""
    with blaming(PEOPLE_FILE):
        stored = [
            (int(each["id"]), each["username"].casefold(), str(each["name"])) for each in parcel.json(PEOPLE_FILE)
        ]
    if len(stored) > MOST_PEOPLE:
        raise Damaged(f"it names more than {MOST_PEOPLE:,} people")
    usernames, accounts = [username for _, username, _ in stored if username], dict[str, User]()
    for pair in filter(str.strip, mapping.split(",")):
        there, _, here = (part.strip() for part in pair.partition("="))
        if usernames.count(there.casefold()) != 1:
            raise CoverslipError(
                f"The archive has no work of '{there}'. Its people: {listed(usernames, 30) or 'none'}."
            )
        if not (account := User.objects.filter(username__iexact=here or there, guest=False).first()):
            raise CoverslipError(f"There is no user '{here or there}' here.")
        if account in accounts.values():
            raise CoverslipError(f"{account.username} can stand for only one of the archive's people.")
        accounts[there.casefold()] = account
    return [(pk, name[:NAME_LENGTH], accounts.get(username)) for pk, username, name in stored]


def admit(people: list[Person]) -> dict[int, int]:
    """The others become guests: names without a password, whom only a new link of a study could sign in."""
    with blaming(PEOPLE_FILE):
        return {pk: (account or create_guest(name=name)).pk for pk, name, account in people}
