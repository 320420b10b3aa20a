"""A draft as it would open now: its cases with their truth, what stands in the way, and what to think twice about."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed
from studies.design.blinding import blinding_flags
from studies.design.candidates import locate_sources
from studies.design.case_slides import slides_by_item
from studies.design.model_answers import ModelCoverage, finished_predictions, model_vocabulary
from studies.design.models import ANSWERED, Group, Item, Measure, Reader, Reference, Scale, Stage, Study, Unit
from studies.design.truth import answer_meanings, known_truths
from studies.reading.models import Reading
from studies.reading.pictures import LOCKED_PX
from training.predictions.scheduling import unpredicted_slide_ids
from training.versions.models import ModelVersion


@dataclass
class DraftCheck:
    """`problems` keep the study from opening, `warnings` do not. `unpredicted_slide_ids` counts slides."""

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

    @cached_property
    def slides(self) -> dict[int, list[Slide]]:
        """By item id."""
        return slides_by_item(self.study, self.items)

    @property
    def case_slide_ids(self) -> set[int]:
        slide_ids: set[int] = set()
        for item in self.cases:
            slide_ids.update(slide.pk for slide in self.slides[item.pk])
        return slide_ids

    @property
    def experts(self) -> int:
        """The size of the panel, in which the project's labels may count as one expert."""
        count = sum(reader.group == Group.EXPERTS for reader in self.readers)
        return count + 1 if self.study.reference == Reference.OPINION else count

    @property
    def has_adjudicator(self) -> bool:
        return any(reader.group == Group.ADJUDICATOR for reader in self.readers)

    @property
    def composition(self) -> list[tuple[str, int]]:
        counts = Counter(item.truth for item in self.cases)
        return [(answer, counts[answer]) for answer in (*self.study.answers, "") if counts[answer]]

    @property
    def labs(self) -> list[tuple[str, int]]:
        return sorted(Counter(item.lab for item in self.cases if item.lab).items())

    def items_for(self, user: User) -> list[Item]:
        """The items, less those that the user is to judge blind, in this study or another."""
        shown = set(visible(user, Item).filter(study=self.study).values_list("pk", flat=True))
        return [item for item in self.items if item.pk in shown]


def check_draft(study: Study) -> DraftCheck:
    """Check a draft, without writing anything. Once the study has opened, this returns what was stored then."""
    items = list(study.items.select_related("slide__case").defer("findings"))
    check = DraftCheck(study, items, list(study.readers.select_related("user")))
    _add_progress(check.readers)
    if study.stage == Stage.DRAFT:
        _refresh_items(check)
        for reader in check.readers:
            reader.flags = blinding_flags(reader)
        _check_cases(check)
        _check_whole_cases(check)
        _check_examples(check)
        _check_locked_view(check)
        _check_readers(check)
        _check_model(check)
    return check


def _add_progress(readers: list[Reader]) -> None:
    """Fill in each reader's `progress`, in one query for all."""
    readings = list(Reading.objects.filter(reader__in=readers).annotate(answered=ANSWERED).order_by("opens_at"))
    for reader in readers:
        reader.progress = [reading for reading in readings if reading.reader_id == reader.pk]
        for reading in reader.progress:
            reading.reader = reader


def _refresh_items(check: DraftCheck) -> None:
    """Work out the fields that are stored only when the study opens."""
    study = check.study
    slide_ids = {item.slide_id for item in check.items}
    sources = [item.source for item in check.items]
    truths = known_truths(study, slide_ids, sources)
    coverage = ModelCoverage(study)
    # People may have edited a shape since it was picked.
    locations = locate_sources(study, study.project.slides.all(), sources) if study.unit == Unit.SHAPES else {}
    for items in (check.cases, check.examples):
        for number, item in enumerate(items, 1):
            item.number = number
            item.patient = item.slide.case_id
            item.lab = item.slide.case.lab
            item.truth = truths.get(item.source, "")
            item.seen = coverage.is_left_out(item.source, item.patient)
            if item.source in locations:
                item.geometry = locations[item.source].geometry


def _slide_names(items: list[Item]) -> str:
    return listed(dict.fromkeys(item.slide.name for item in items))


def _check_cases(check: DraftCheck) -> None:
    study = check.study
    if study.scale == Scale.BINARY and not study.positive:
        check.problems.append("Say which of the two answers is the positive one.")
    if not check.cases:
        check.problems.append("Add cases: draw a sample, or pick them by hand.")
    unknown = [item for item in check.cases if not item.truth]
    if unknown and study.needs_labels:
        check.problems.append(
            f"The truth is unknown for {counted(len(unknown), 'case')} ({_slide_names(unknown)}). Labels given with a "
            "prediction in view do not count. Remove the cases, say what their labels stand for, or take the "
            "readers' consensus as the reference."
        )
        if study.whole_cases:
            check.problems.append("A whole case is known to be negative only if all its slides are labelled so.")


def _check_whole_cases(check: DraftCheck) -> None:
    if not check.study.whole_cases:
        return
    patients = Counter(item.patient for item in check.cases)
    repeated = [item for item in check.cases if patients[item.patient] > 1]
    if repeated:
        check.problems.append(f"A patient would be read twice. Keep one for each patient of: {_slide_names(repeated)}.")
    stain_sets = set()
    for item in check.cases:
        stain_sets.add(frozenset(slide.stain.casefold() for slide in check.slides[item.pk]))
    if len(stain_sets) > 1:
        check.warnings.append(
            "The cases differ in their stains, which readers see. A stain that was ordered on suspicion hints at the "
            "answer."
        )


def _check_examples(check: DraftCheck) -> None:
    unknown = [item for item in check.examples if not item.truth]
    if unknown:
        check.problems.append(f"A teaching example needs a known answer, which is missing on {_slide_names(unknown)}.")
    patients = {item.patient for item in check.cases}
    shared = [item for item in check.examples if item.patient in patients]
    if shared and check.study.unit == Unit.SLIDES:
        check.problems.append(f"A teaching example would give away a case of the same patient: {_slide_names(shared)}.")


def _check_locked_view(check: DraftCheck) -> None:
    longest = 0
    for item in check.items:
        if item.geometry is None:
            for slide in check.slides[item.pk]:
                _, _, width, height = slide.bounds
                longest = max(longest, width, height)
    if check.study.locked and longest > LOCKED_PX:
        check.warnings.append(
            f"The locked view shrinks slides by up to {longest / LOCKED_PX:.1f} times, and readers cannot zoom. "
            "For scans, choose the free viewer."
        )


def _check_readers(check: DraftCheck) -> None:
    study = check.study
    groups = Counter(reader.group for reader in check.readers)
    if study.reference != Reference.TRUTH and check.experts < 2:
        check.problems.append("A consensus takes at least two experts. Add readers, or use a known truth.")
    elif not groups[Group.EXPERTS] and not groups[Group.BEGINNERS]:
        check.problems.append("Add at least one reader.")
    if check.examples and not study.teach_experts and not groups[Group.BEGINNERS]:
        check.warnings.append("Nobody will see the teaching examples: they are for beginners, and there are none.")
    for reader in check.readers:
        if reader.flags:
            check.warnings.append(f"{reader} {'; '.join(reader.flags)}.")


def _check_model(check: DraftCheck) -> None:
    study = check.study
    version = study.version
    if study.second_arm and (version is None or study.cross_validation_id):
        check.problems.append(
            "The second arm shows a model's findings. Choose a version and no cross-validation, or drop the arm."
        )
    if not study.model:
        return
    if version:
        _check_version(check, version)
    seen = sum(item.seen for item in check.cases)
    if seen:
        cause = f"{version} learnt from or was tuned on" if version else f"{study.cross_validation} has no answer for"
        check.warnings.append(
            f"{cause} {seen} of the {counted(len(check.cases), 'case')}. "
            "Readers get those too, but they stay out of every figure about the model."
        )
    if check.experts == 1 and study.reference == Reference.TRUTH and study.unit != Unit.FINDINGS:
        check.warnings.append("With one expert the report compares the two, but gives no verdict on non-inferiority.")
    adjudicated = study.reference != Reference.TRUTH and check.has_adjudicator
    if adjudicated and study.unit != Unit.FINDINGS:
        check.warnings.append(
            "Once the adjudicator settles a tie, all are judged by the consensus. That favours the experts, who help "
            "to make it, so the model passes less often than the power says. The report also has a fair comparison."
        )
    if study.unit == Unit.FINDINGS:
        check.warnings.append(
            "The cases are the model's own findings. The study shows how many of them are right, but not what it "
            "misses, so the report gives it no sensitivity, specificity or verdict."
        )
    else:
        _check_vocabulary(check)


def _check_version(check: DraftCheck, version: ModelVersion) -> None:
    if not version.has_call_rule:
        check.problems.append(f"{version} is not final yet. Wait for its round to finish, or promote it.")
    check.unpredicted = len(unpredicted_slide_ids(version, check.case_slide_ids))
    if check.unpredicted:
        check.problems.append(f"{version} has yet to predict {counted(check.unpredicted, 'slide')}.")
    if check.study.whole_cases and check.study.project.makes_calls:
        unjudged = finished_predictions(check.study).filter(slide__in=check.case_slide_ids, score=None).count()
        if unjudged:
            check.warnings.append(
                f"{version} cannot judge {counted(unjudged, 'slide')}, as with another stain. It calls no case with "
                "such a slide negative, and that counts as its error. To test the model, study single slides."
            )


def _check_vocabulary(check: DraftCheck) -> None:
    """A model that cannot give an answer would lose on all its cases, for no fault of its own."""
    study = check.study
    meanings = answer_meanings(study)
    names = model_vocabulary(study)
    reachable = {meanings[name] for name in names if meanings[name]}
    unreachable = [answer for answer in study.answers if answer not in reachable]
    if study.reference == Reference.OPINION:  # a whole scale is offered, though some of its steps may never occur
        occurring = {item.truth for item in check.cases}
        unreachable = [answer for answer in unreachable if answer in occurring]
    reaches_both_sides = {answer in study.positives for answer in reachable} == {True, False}
    meaningless = [name for name in names if not meanings[name]]
    if unreachable and (not reaches_both_sides or study.endpoint == Measure.ACCURACY):
        check.problems.append(
            f"{study.version or study.cross_validation} can say only {listed(names)}, so it could never answer "
            f"{listed(unreachable)}. Change the answers, say under the question what its answers count as, or leave "
            "the model out."
        )
    elif meaningless:
        check.warnings.append(
            f"Where the model says {listed(meaningless)}, it gives none of the answers: that is an error."
        )
