"""Knowing an erased file again, so that it never measures a version that has seen it.

A card keeps a fingerprint of each such file. Its key is on the card too, because archives and model files take the card
to other installations. It is useless to anybody who does not have the file.
"""

import hmac
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from django.utils.crypto import salted_hmac

from coverslip.errors import CoverslipError
from coverslip.projects.models import Case, Project, Split
from coverslip.records import from_json
from coverslip.slides.models import Slide
from training.methods.inference.card import Card, ErasedFile

ERASED_BEFORE_IMPORT = "It learnt from or was tuned on a case that was erased here before the model was imported."


def erased_file(project: Project, sha256: str, split: str) -> ErasedFile:
    """Each project has a key of its own, so that the fingerprints of one patient in two projects cannot be linked."""
    key = salted_hmac("coverslip.erased-files", str(project.pk), algorithm="sha256").hexdigest()[:32]
    return ErasedFile(key=key, fingerprint=_fingerprint(key, sha256), split=split)


def _fingerprint(key: str, sha256: str) -> str:
    return hmac.new(key.encode(), sha256.encode(), "sha256").hexdigest()


class ErasedFiles:
    """Looks files up by their hashes."""

    def __init__(self, files: Iterable[ErasedFile]) -> None:
        self._splits: dict[str, set[str]] = defaultdict(set)
        self._keys = set()
        for file in files:
            self._splits[file.fingerprint].add(file.split)
            self._keys.add(file.key)

    @classmethod
    def of(cls, project: Project) -> "ErasedFiles":
        """Those that any of its versions has seen."""
        files = []
        for documents in project.versions.order_by().values_list("card__erased_files", flat=True):
            files += from_json(documents or [], list[ErasedFile])
        return cls(files)

    def split_of(self, sha256: str) -> str:
        """The split that versions have used the file in, or training if in several. Empty for any other file."""
        splits: set[str] = set()
        for key in self._keys:
            splits.update(self._splits.get(_fingerprint(key, sha256), ()))
        if len(splits) > 1:
            return Split.TRAIN
        return splits.pop() if splits else ""


def lock_returning_slide(slide: Slide) -> str:
    """Lock the split of a new slide whose file a version has seen, as if it had never been erased.

    Returns the split, or nothing for any other slide. Call with the project locked. It raises if the case is held out.
    """
    used_in = ErasedFiles.of(slide.project).split_of(slide.sha256)
    if not used_in:
        return ""
    case = Case.objects.select_for_update(no_key=True).get(pk=slide.case_id)
    if not _may_stay(case, used_in):
        use = "has learnt from" if used_in == Split.TRAIN else "was tuned on"
        raise CoverslipError(
            f"a model {use} this file before it was erased, so it cannot be in {case.split}; "
            f"put its case into {used_in}, or leave the file out"
        )
    return _lock(case, used_in)


def lock_known_slides(project: Project, card: Card) -> None:
    """Lock the cases whose files an imported model saw before they were erased there, unless they are held out."""
    erased_files = ErasedFiles(card.erased_files)
    for sha256, case_id in project.slides.values_list("sha256", "case"):
        if used_in := erased_files.split_of(sha256):
            case = Case.objects.select_for_update(no_key=True).get(pk=case_id)
            if _may_stay(case, used_in):
                _lock(case, used_in)


def _may_stay(case: Case, used_in: str) -> bool:
    """Training is always harmless, as it measures nothing."""
    return case.split in ("", used_in, Split.TRAIN)


def _lock(case: Case, used_in: str) -> str:
    split = case.split or used_in
    Case.objects.filter(pk=case.pk).update(split=split, split_fixed=True)
    return split


def with_local_erasures(card: Card, project: Project) -> Card:
    """The card of a model that is being imported. Its file may be older than an erasure in this project."""
    erased_here = ErasedFiles.of(project)
    present = set(project.slides.values_list("sha256", flat=True))
    erased = sorted(filter(erased_here.split_of, set(card.seen_files) - present))
    if not erased:
        return card
    fingerprints = [erased_file(project, sha256, Split.TRAIN) for sha256 in erased]
    return replace(
        card,
        erased=[*card.erased, ERASED_BEFORE_IMPORT],
        erased_files=[*card.erased_files, *fingerprints],
        seen_files=[sha256 for sha256 in card.seen_files if sha256 not in erased],
    )
