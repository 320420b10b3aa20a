"""The codes of laboratories, scanners and people in an export, and the key that leads from pseudonyms to names."""

from collections.abc import Iterator
from typing import Literal, TextIO

from django.utils.crypto import salted_hmac

from annotations.labels.models import Label
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.projects.models import Project
from coverslip.projects.pseudonyms import case_part
from coverslip.slides.embargoes import slides_open_to
from coverslip.tables.writer import write_table

KEY_HEADER = ["pseudonym", "kind", "name", "case"]


def code_for(project: Project, kind: Literal["Lab", "Scanner", "Rater"], name: str) -> str:
    """The same in every export of the project. It is keyed, so that nobody can try out names."""
    if not name:
        return ""
    digest = salted_hmac(f"shared {kind} {project.pk}", name, algorithm="sha256").hexdigest()
    return f"{kind}-{digest[:6].upper()}"


def rater_code(project: Project, author_id: int | None) -> str:
    return code_for(project, "Rater", str(author_id)) if author_id else "imported"


def write_key(file: TextIO, *, project: Project, by: User | None) -> None:
    """A CSV table of every pseudonym that an export may hold, without the slides that the user is judging blind."""
    record_event(by, "downloaded pseudonym key", project)
    write_table(file, KEY_HEADER, dict.fromkeys(_key_rows(project, by)))


def _key_rows(project: Project, by: User | None) -> Iterator[tuple[str, str, str, str]]:
    slides = slides_open_to(by, project)
    for slide in slides.select_related("case").order_by("pseudonym"):
        case = slide.case
        yield case.pseudonym, "case", case.name, case.name
        yield slide.pseudonym, "slide", slide.name, case.name
        for former in slide.former_pseudonyms.split():
            yield former, f"slide, while it was in case {case_part(former)}", slide.name, case.name
    for lab in slides.exclude(case__lab="").order_by("case__lab").values_list("case__lab", flat=True).distinct():
        yield code_for(project, "Lab", lab), "laboratory", lab, ""
    scanners = slides.exclude(case__scanner="").order_by("case__scanner").values_list("case__scanner", flat=True)
    for scanner in scanners.distinct():
        yield code_for(project, "Scanner", scanner), "scanner", scanner, ""
    authors = Label.objects.filter(slide__in=slides, shape=None).values("author")
    for author in User.objects.filter(pk__in=authors).order_by("username"):
        yield rater_code(project, author.pk), "rater", str(author), ""
