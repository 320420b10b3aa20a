"""Whom an open question waits for."""

from django.db.models import BigIntegerField, Exists, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from annotations.notes.models import Mention, Note, NoteQuerySet
from annotations.notes.threads import visible_notes
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project


def open_questions_for(user: User) -> NoteQuerySet:
    """The unresolved questions that wait for the user, oldest first.

    A question waits for all who have written or are mentioned in its thread, except the one who wrote last. So an
    answer hands it back to the asker. One that has no mention and no reply waits for the project's admins.
    """
    # As lists of ids, since SQLite would go through all of her notes again for each question.
    mentioning_her = Mention.objects.filter(user=user).values(thread=Coalesce("note__parent", "note"))
    written_in = Note.objects.filter(author=user, deleted=False).values(thread=Coalesce("parent", "pk"))
    replies = Note.objects.filter(parent=OuterRef("pk"), deleted=False)
    replies_with_others = replies.filter(~Q(author=OuterRef("author")) | Q(mentions__isnull=False))
    is_for_admins = ~Q(Exists(Mention.objects.filter(note=OuterRef("pk")))) & ~Q(Exists(replies_with_others))
    is_admin = Q(project__in=visible(user, Project, admin=True))
    is_involved = Q(pk__in=mentioning_her) | Q(pk__in=written_in) | (is_admin & is_for_admins)

    last_replier = Subquery(replies.order_by("-created_at", "-id").values("author")[:1])
    last_author = Coalesce(last_replier, "author", output_field=BigIntegerField())
    questions = visible_notes(user).open_questions().alias(last_author=last_author)
    return questions.filter(is_involved).exclude(last_author=user.pk).select_related("project").with_people()
