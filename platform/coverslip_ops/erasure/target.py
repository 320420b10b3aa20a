"""What is to be erased, as plain values that outlast its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath

from django.conf import settings
from django.utils import timezone
from django.utils.dateformat import format as format_date

from coverslip.projects.models import Case, Project, Split
from coverslip.references import Reference
from coverslip.slides.former_cases import former_case_ids
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.slides.name_matching import NameMatcher, spellings
from coverslip_ops.erasure.aliases import find_aliases
from training.methods.inference.card import Card


@dataclass(frozen=True)
class ErasureTarget:
    """A case with all its slides, or one slide. A case's last slide takes the case along."""

    noun: str
    number: int
    split: str
    day: str
    slides: list[int]
    slide_names: list[str]
    digests: list[str]
    cases: list[int] = field(default_factory=list)
    case_names: list[str] = field(default_factory=list)
    former_cases: list[int] = field(default_factory=list)
    """The ids that the case had before it was renamed or joined."""
    aliases: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    """Of its files, in bytes."""

    @classmethod
    def of(cls, subject: Case | Slide) -> "ErasureTarget":
        case = subject.case if isinstance(subject, Slide) else subject
        slides = [subject] if isinstance(subject, Slide) else list(case.slides.all())
        slide_ids = [slide.pk for slide in slides]
        takes_case = case.slides.count() == len(slides)
        return cls(
            noun=str(subject._meta.model_name),
            number=subject.pk,
            split=case.split,
            day=format_date(timezone.localdate(), "j F Y"),
            slides=slide_ids,
            slide_names=[slide.name for slide in slides],
            digests=[slide.sha256 for slide in slides],
            cases=[case.pk] if takes_case else [],
            case_names=[case.name] if takes_case else [],
            former_cases=sorted(former_case_ids(slide_ids)) if takes_case else [],
            aliases=find_aliases(case) if takes_case else [],
            sizes=_file_sizes(slides),
        )

    @property
    def stand_in(self) -> str:
        """The text that takes the place of its names."""
        return f"[erased {self.noun} {self.number}]"

    @cached_property
    def references(self) -> set[Reference]:
        references = {Reference("slide", pk) for pk in self.slides}
        return references | {Reference("case", pk) for pk in (*self.cases, *self.former_cases)}

    def is_case(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.case_names)

    def name_matcher(self, project: Project) -> NameMatcher:
        """Finds its names in those of files and studies. The names of the project's other rows win."""
        own_names = [*self.case_names, *_with_stems(self.slide_names)]
        other_cases = list(project.cases.exclude(pk__in=self.cases).values_list("name", flat=True))
        own_keys = set(map(name_key, own_names))
        other_names = [
            *_with_stems(project.slides.exclude(pk__in=self.slides).values_list("name", flat=True)),
            *other_cases,
            *(name for name in spellings(other_cases) if name_key(name) not in own_keys),
            *project.classes.values_list("name", flat=True),
            *project.answers,
            str(settings.HOME),
            self.stand_in,
        ]
        own_names += spellings([*self.case_names, *self.aliases])
        return NameMatcher(dict.fromkeys(own_names, self.stand_in), other_names)

    def use_by(self, card: Card) -> str:
        """How the model, or one that it went on from, used the target, as in "learnt from". Empty if none did."""
        if set(self.slides) & set(card.seen_slides) or set(self.cases) & set(card.seen_cases):
            return "learnt from" if self.split == Split.TRAIN else "was tuned on"
        if set(self.digests) & set(card.seen_files):
            return "learnt from or was tuned on"
        return ""

    def split_for(self, card: Card) -> str:
        """The split in which the model used the target. What it saw in another project, it may have learnt from."""
        if set(self.digests) & set(card.seen_files) or self.split in ("", Split.TEST):
            return Split.TRAIN
        return self.split


def _file_sizes(slides: Iterable[Slide]) -> list[int]:
    originals = [slide.folder / "original" / slide.name for slide in slides]
    return [path.stat().st_size for path in originals if path.is_file()]


def _with_stems(file_names: Iterable[str]) -> list[str]:
    """Each name and its stem, after which annotation files, masks and exports are named."""
    names = []
    for name in file_names:
        names += [name, PurePath(name).stem]
    return names
