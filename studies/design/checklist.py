"""A draft as it would open now: its cases with their truth, what stands in the way, and what to think twice about."""

from collections import Counter
from dataclasses import dataclass, field

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.wording import counted, listed
from studies.design.blinding import flags_of
from studies.design.candidates import locate
from studies.design.evidence import PredictionStatus, meanings_of, truths, vocabulary
from studies.design.models import ANSWERED, Group, Item, Measure, Reader, Reference, Scale, Stage, Study, Unit
from studies.reading.models import Reading
from studies.reading.pictures import LOCKED_PX
from training.predictions.scheduling import unpredicted


@dataclass
class DraftCheck:
    study: Study
    items: list[Item]
    readers: list[Reader]
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unpredicted: int = 0

    @property
    def cases(self) -> list[Item]:
        return [item for item in self.items if not item.teaching]

    @property
    def examples(self) -> list[Item]:
        return [item for item in self.items if item.teaching]

    @property
    def experts(self) -> int:
        return sum(each.group == Group.EXPERTS for each in self.readers) + (self.study.reference == Reference.OPINION)

    @property
    def composition(self) -> list[tuple[str, int]]:
        counts = Counter(item.truth for item in self.cases)
        return [(answer, counts[answer]) for answer in (*self.study.answers, "") if counts[answer]]

    @property
    def labs(self) -> list[tuple[str, int]]:
        return sorted(Counter(item.lab for item in self.cases if item.lab).items())

    def items_for(self, user: User) -> list[Item]:
        """Without those that she is to judge blind, in this study or another."""
        shown = set(visible(user, Item).filter(study=self.study).values_list("pk", flat=True))
        return [item for item in self.items if item.pk in shown]


def check_draft(study: Study) -> DraftCheck:
    """Writes nothing. Once a study has opened, this is what was stored then."""
    items = list(study.items.select_related("slide__case").defer("findings"))
    review = DraftCheck(study, items, list(study.readers.select_related("user")))
    _add_progress(review.readers)
    if study.stage == Stage.DRAFT:
        _bring_up_to_date(review)
        _check_cases(review)
        _check_readers(review)
        _check_model(review)
    return review


def _add_progress(readers: list[Reader]) -> None:
    """In one query for all."""
    readings = list(Reading.objects.filter(reader__in=readers).annotate(answered=ANSWERED).order_by("opens_at"))
    for reader in readers:
        reader.progress = [each for each in readings if each.reader_id == reader.pk]
        for each in reader.progress:
            each.reader = reader


def _bring_up_to_date(review: DraftCheck) -> None:
    study, slides = review.study, {item.slide_id for item in review.items}
    sources = [item.source for item in review.items]
    known, standing = truths(study, slides, sources), PredictionStatus(study)
    moved = locate(study, study.project.slides.all(), sources) if study.unit == Unit.SHAPES else {}
    for part in (review.cases, review.examples):
        for number, item in enumerate(part, 1):
            item.number, item.patient, item.lab = number, item.slide.case_id, item.slide.case.lab
            item.truth, item.seen = known.get(item.source, ""), standing.left_out(item.source, item.patient)
            if item.source in moved:
                item.geometry = moved[item.source][1]
    for reader in review.readers:
        reader.flags = flags_of(reader)


def _slides(items: list[Item]) -> str:
    return listed(dict.fromkeys(item.slide.name for item in items))


def _check_cases(review: DraftCheck) -> None:
    study, problems = review.study, review.problems
    if study.scale == Scale.BINARY and not study.positive:
        problems.append("Say which of the two answers is the positive one.")
    if not review.cases:
        problems.append("Add cases: draw a sample, or pick them by hand.")
    unknown = [item for item in review.cases if not item.truth]
    if unknown and study.needs_labels:
        problems.append(
            f"The truth is unknown for {counted(len(unknown), 'case')} ({_slides(unknown)}). Labels given with a "
            "prediction in view do not count. Remove the cases, say what their labels stand for, or take the "
            "readers' consensus as the reference."
        )
    if untaught := [item for item in review.examples if not item.truth]:
        problems.append(f"A teaching example needs a known answer, which is missing on {_slides(untaught)}.")
    patients = {item.patient for item in review.cases}
    if study.unit == Unit.SLIDES and (shared := [item for item in review.examples if item.patient in patients]):
        problems.append(f"A teaching example would give away a case of the same patient: {_slides(shared)}.")
    longest = max((max(item.slide.bounds[2:]) for item in review.items if item.geometry is None), default=0)
    if study.locked and longest > LOCKED_PX:
        review.warnings.append(
            f"The locked view shrinks slides by up to {longest / LOCKED_PX:.1f} times, and readers cannot zoom. "
            "For scans, choose the free viewer."
        )


def _check_readers(review: DraftCheck) -> None:
    study, groups = review.study, Counter(reader.group for reader in review.readers)
    if study.reference != Reference.TRUTH and review.experts < 2:
        review.problems.append("A consensus takes at least two experts. Add readers, or use a known truth.")
    elif not groups[Group.EXPERTS] + groups[Group.BEGINNERS]:
        review.problems.append("Add at least one reader.")
    if review.examples and not study.teach_experts and not groups[Group.BEGINNERS]:
        review.warnings.append("Nobody will see the teaching examples: they are for beginners, and there are none.")
    review.warnings += [f"{reader} {'; '.join(reader.flags)}." for reader in review.readers if reader.flags]


def _check_model(review: DraftCheck) -> None:
    study, version = review.study, review.study.version
    if study.second_arm and (version is None or study.cross_validation_id):
        review.problems.append(
            "The second arm shows a model's findings. Choose a version and no cross-validation, or drop the arm."
        )
    if not study.model:
        return
    if version and not version.has_call_rule:
        review.problems.append(f"{version} has no final threshold yet. Wait for its round to finish, or promote it.")
    review.unpredicted = len(unpredicted(version, {item.slide_id for item in review.cases})) if version else 0
    if review.unpredicted:
        review.problems.append(f"{version} has yet to predict {counted(review.unpredicted, 'slide')}.")
    if seen := sum(item.seen for item in review.cases):
        cause = f"{version} learnt from or was tuned on" if version else f"{study.cross_validation} has no answer for"
        review.warnings.append(
            f"{cause} {seen} of the {counted(len(review.cases), 'case')}. "
            "Readers get those too, but they stay out of every figure about the model."
        )
    if review.experts == 1 and study.reference == Reference.TRUTH and study.unit != Unit.FINDINGS:
        review.warnings.append("With one expert the report compares the two, but gives no verdict on non-inferiority.")
    if study.unit == Unit.FINDINGS:
        review.warnings.append(
            "The cases are the model's own findings. The study shows how many of them are right, but not what it "
            "misses, so the report gives it no sensitivity, specificity or verdict."
        )
    else:
        _check_vocabulary(review)


def _check_vocabulary(review: DraftCheck) -> None:
    """A model that cannot give an answer would lose on all its cases, for no fault of its own."""
    study, meanings = review.study, meanings_of(review.study)
    said = {name: meanings[name] for name in vocabulary(study)}
    beyond = [answer for answer in study.answers if answer not in said.values()]
    if study.reference == Reference.OPINION:  # a whole scale is offered, though some of its steps may never occur
        beyond = [answer for answer in beyond if any(item.truth == answer for item in review.cases)]
    sides = {answer in study.positives for answer in said.values() if answer}
    if beyond and (len(sides) < 2 or study.endpoint == Measure.ACCURACY):
        review.problems.append(
            f"{study.version or study.cross_validation} can say only {listed(said)}, so it could never answer "
            f"{listed(beyond)}. Change the answers, say under the question what its calls count as, or leave the "
            "model out."
        )
    elif mute := [name for name, answer in said.items() if not answer]:
        review.warnings.append(f"Where the model says {listed(mute)}, it gives none of the answers: that is an error.")
