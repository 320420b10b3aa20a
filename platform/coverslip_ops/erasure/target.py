"""What is to be erased, as plain values that outlast its rows."""

from dataclasses import dataclass, field

from django.utils import timezone
from django.utils.dateformat import format as format_date

from coverslip.projects.models import Case, Split
from coverslip.slides.models import Slide
from training.methods.inference.loader import Card


@dataclass(frozen=True)
class Target:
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

    @classmethod
    def of(cls, subject: Case | Slide) -> "Target":
        case = subject.case if isinstance(subject, Slide) else subject
        slides = [subject] if isinstance(subject, Slide) else list(case.slides.all())
        cases = [case] * (case.slides.count() == len(slides))
        return cls(
            noun=str(subject._meta.model_name),
            number=subject.pk,
            split=case.split,
            day=format_date(timezone.localdate(), "j F Y"),
            slides=[each.pk for each in slides],
            slide_names=[each.name for each in slides],
            digests=[each.sha256 for each in slides],
            cases=[each.pk for each in cases],
            case_names=[each.name for each in cases],
        )

    @property
    def stand_in(self) -> str:
        return f"[erased {self.noun} {self.number}]"

    def use_by(self, card: Card) -> str:
        """What the version, or one that it went on from, did with it. Nothing if they never saw it."""
        if set(self.slides) & set(card["seen_slides"]) or set(self.cases) & set(card["seen_cases"]):
            return "learnt from" if self.split == Split.TRAIN else "was tuned on"
        return "learnt from or was tuned on" if set(self.digests) & set(card.get("seen_files", ())) else ""
