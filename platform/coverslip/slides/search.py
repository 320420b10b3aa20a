"""The search field of slide lists."""

from django.db.models import Q


def slides_matching(typed: str) -> Q:
    """A filter for slides whose name, case or laboratory contains the text. An empty text matches all."""
    text = typed.replace("\0", "").strip()
    if not text:
        return Q()
    return Q(name__icontains=text) | Q(case__name__icontains=text) | Q(case__lab__icontains=text)
