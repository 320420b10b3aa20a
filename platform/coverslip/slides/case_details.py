"""The further columns of manifests, such as age and site, and the codes that stand in for patients' names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from django.db import transaction
from django.db.models import Min, QuerySet
from django.utils.crypto import salted_hmac

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import is_admin, lock_project, visible
from coverslip.projects.models import Case, Project
from coverslip.slides.embargoes import judges_blind
from coverslip.slides.manifest import PATIENT_NAME, ManifestRow, name_key
from coverslip.slides.manifest_titles import name_titles
from coverslip.slides.models import CaseDetail, Embargo, Slide
from coverslip.tables.cells import title_key
from coverslip.wording import listed

ALREADY_A_CODE = re.compile(r"(?:[a-z]{0,3}|patient|case|fall)[\W_]*\d{1,4}", re.IGNORECASE)


@dataclass(frozen=True)
class Detail:
    """One column of one case. It has several values where the rows of the case's slides differ."""

    title: str
    values: list[str]
    private: bool


@dataclass(frozen=True)
class DetailColumn:
    """A further column of a project. Tables may have spelt its title in several ways."""

    spellings: list[str]
    private: bool

    @property
    def title(self) -> str:
        return self.spellings[0]


@transaction.atomic
def store_details(slide: Slide, row: ManifestRow) -> str:
    """Store the row's further cells. An empty cell changes nothing. Returns a note if any has replaced another."""
    cells = row.details | row.private_details
    if not cells:
        return ""
    lock_project(slide.project)
    stored = {title_key(detail.title): detail for detail in slide.case_details.all()}
    replaced = []
    for title, value in cells.items():
        detail = stored.get(title_key(title)) or CaseDetail(slide=slide)
        if detail.pk and detail.value != value:
            replaced.append(title)
        detail.title = title
        detail.value = value
        detail.private = title in row.private_details
        detail.save()
    return f"The table replaced the earlier value of {listed(replaced)}." if replaced else ""


def private_titles(project: Project) -> set[str]:
    """The keys of the columns that are kept for admins only. A later table opens none of them unasked."""
    titles = CaseDetail.objects.filter(slide__project=project, private=True).values_list("title", flat=True)
    return set(map(title_key, titles.order_by().distinct()))


def may_see_identities(user: User | None, project: Project) -> bool:
    """What may identify a patient is for admins who judge nothing blind. A command has no user, and gets none."""
    return user is not None and is_admin(user, project) and not judges_blind(user, project.pk)


def readable_details(user: User | None, project: Project) -> QuerySet[CaseDetail]:
    rows = CaseDetail.objects.filter(slide__project=project)
    if user:  # `visible(user, CaseDetail)` would go through all her embargoes again for each row
        rows = rows.filter(slide__project__in=visible(user, Project))
        rows = rows.exclude(slide__case__in=Embargo.objects.filter(user=user).values("slide__case"))
    return _without_closed(rows, user, project)


def _without_closed(rows: QuerySet[CaseDetail], user: User | None, project: Project) -> QuerySet[CaseDetail]:
    return rows if may_see_identities(user, project) else rows.filter(private=False)


def detail_columns(user: User | None, project: Project) -> dict[str, DetailColumn]:
    """The project's columns that are open to the user, by the keys of their titles and in the order they came in."""
    rows = _without_closed(CaseDetail.objects.filter(slide__project=project), user, project)
    columns: dict[str, DetailColumn] = {}
    for title, private, _ in rows.values_list("title", "private").annotate(first=Min("id")).order_by("first"):
        earlier = columns.get(title_key(title), DetailColumn([], private))
        columns[title_key(title)] = DetailColumn([*earlier.spellings, title], private or earlier.private)
    return columns


def details_by_case(user: User | None, project: Project, case_ids: Iterable[int]) -> dict[int, list[Detail]]:
    """What the user may see of these cases."""
    rows = readable_details(user, project).filter(slide__case__in=list(case_ids))
    grouped: dict[int, dict[tuple[str, bool], Detail]] = defaultdict(dict)
    for case_id, title, value, private in rows.values_list("slide__case", "title", "value", "private"):
        detail = grouped[case_id].setdefault((title_key(title), private), Detail(title, [], private))
        if name_key(value) not in map(name_key, detail.values):
            detail.values.append(value)
    return {case_id: list(details.values()) for case_id, details in grouped.items()}


def patient_names(case: Case) -> set[str]:
    """What the rows of the case's slides have called the patient."""
    cells_by_slide: dict[int, dict[str, str]] = defaultdict(dict)
    for detail in CaseDetail.objects.filter(slide__case=case):
        cells_by_slide[detail.slide_id][detail.title] = detail.value
    names = {" ".join(map(cells.__getitem__, name_titles(cells))) for cells in cells_by_slide.values()}
    return names - {""}


def needs_code(row: ManifestRow) -> bool:
    """Whether the row's case is a patient's name, which annotators would see."""
    return row.case == row.private_details.get(PATIENT_NAME) and not ALREADY_A_CODE.fullmatch(row.case)


class CaseCodes:
    """Finds the case of a patient by her name, also after it has been renamed or joined. A new one gets a code."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._cases_by_name: Mapping[str, set[str]] = defaultdict(set)
        names = CaseDetail.objects.filter(slide__project=project, title__iexact=PATIENT_NAME)
        for name, case in names.values_list("value", "slide__case__name"):
            self._cases_by_name[name_key(name)].add(case)
        self._case_keys = set(project.cases.values_list("key", flat=True))

    def without_name(self, row: ManifestRow) -> ManifestRow:
        key = name_key(row.case)
        if not needs_code(row) or key in self._case_keys:
            return row
        cases = self._cases_by_name[key]
        if len(cases) > 1:
            raise CoverslipError(f"Several cases have a patient named {row.case}. Say which in a column 'case'.")
        if cases:
            return replace(row, case=min(cases))
        # Keyed, so that nobody can try out names; and the same in two imports that run at once.
        digest = salted_hmac(f"case code {self._project.pk}", key, algorithm="sha256").hexdigest()
        return replace(row, case=f"P-{digest[:10].upper()}")
