"""Finding slides by what somebody has typed. Names match only where she may read them."""

from django.db.models import Q

from coverslip.accounts.models import User
from coverslip.projects.pseudonyms import as_pseudonym
from coverslip.slides.manifest import name_key
from coverslip.slides.names import reads_names


def slides_matching(typed: str, user: User | None) -> Q:
    """A filter for slides whose name, case or laboratory contains the text, or that have it as a pseudonym.

    An empty text matches all.
    """
    text = typed.replace("\0", "").strip()
    if not text:
        return Q()
    by_name = Q(name__icontains=text) | Q(case__name__icontains=text)
    by_part_of_pseudonym = Q(pseudonym__icontains=as_pseudonym(text) or text)
    named = reads_names(user)
    return (named & by_name) | (~named & by_part_of_pseudonym) | with_pseudonym(text) | Q(case__lab__icontains=text)


def with_pseudonym(typed: str) -> Q:
    """A filter for the slides that have or had this whole pseudonym, as their own or as their case's."""
    pseudonym = as_pseudonym(typed.strip())
    if not pseudonym:
        return Q(pk__in=[])
    earlier = Q(former_pseudonyms__regex=f"{pseudonym}(-| |$)") & ~Q(former_pseudonyms="")
    return Q(pseudonym=pseudonym) | Q(case__pseudonym=pseudonym) | earlier


def slides_of_case(typed: str, user: User | None) -> Q:
    """A filter for the slides of the one case that this user knows by this name."""
    named = reads_names(user)
    return (named & Q(case__key=name_key(typed))) | (~named & Q(case__pseudonym=as_pseudonym(typed.strip())))
