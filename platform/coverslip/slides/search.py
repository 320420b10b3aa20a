from django.db.models import Q


def slides_matching(typed: str) -> Q:
    """By their name, their case's or their laboratory's. Nothing typed matches all."""
    text = typed.replace("\0", "").strip()
    return Q(name__icontains=text) | Q(case__name__icontains=text) | Q(case__lab__icontains=text) if text else Q()
