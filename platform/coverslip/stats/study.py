"""A reader study as plain data: all that its statistics and its report are made from.

    study = Study(question=Question(["negative", "positive"], "binary", positive="positive"), votes=votes)
    find_consensus(study).ties          # coverslip.stats.consensus
    power(cases=74, readers=11)         # coverslip.stats.power
    results = analyse(study)            # coverslip.stats.analysis; results.as_json()
    Report(results).fragment(...)       # studies.reports.report

Cases, readers and answers are named by the text that the report shows. A study that contradicts itself (an unknown
answer, two votes of one reader on one case) raises `CoverslipError`; one that is merely too thin for a figure
gets "undefined" with the reason.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

NOT_CLASSIFIABLE = "not classifiable"
EXPERT = "expert"
FIRST_OPINION = "First opinion"  # the name under which a project's own labels vote
BINARY = ("negative", "positive")

Scale = Literal["binary", "nominal", "ordinal"]
Reference = Literal["truth", "consensus"]
ConsensusMethod = Literal["median", "majority", "dawid-skene"]
Endpoint = Literal["both", "sensitivity", "specificity", "accuracy"]


@dataclass(frozen=True)
class Question:
    """`answers` are in scale order and never include `NOT_CLASSIFIABLE`, which any vote may be.

    `positive` is what a binary question looks for. On an ordinal scale it is the lowest answer that counts as
    positive, on a nominal one the answer set against all others; there it is optional.
    `unordered` are the answers of an ordinal question that stand outside its order, such as debris among life stages.
    `values` place the answers on a number line for weighted agreement; by default they are evenly spaced.
    With `rating`, the answers say how sure a reader is that a case is positive, and the truth is one of `BINARY`.
    """

    answers: Sequence[str]
    scale: Scale = "nominal"
    positive: str | None = None
    unordered: Collection[str] = ()
    text: str = ""
    values: Sequence[float] = ()
    rating: bool = False


class Vote(NamedTuple):
    """A reader's final answer. A missing vote is an absent one."""

    case: str
    reader: str
    answer: str
    seconds: float | None = None


@dataclass(frozen=True)
class Reader:
    """Only the group `EXPERT` forms the consensus. `flag` ends the sentence "NAME ...", as "annotated 3 cases"."""

    name: str
    group: str = EXPERT
    flag: str = ""
    simulated: bool = False


@dataclass(frozen=True)
class Model:
    """A model's `answers` and `scores` (higher is more positive), by case.

    An answer of `NOT_CLASSIFIABLE` says that the model could not judge the case. Without `answers`, a score at or
    above `threshold` is the positive answer. `left_out` are the cases that it learnt from or was tuned on: they stay
    out of every figure about the model. With `chose_cases`, the cases are its own findings: what it missed or rightly
    passed over is not among them, so it gets no sensitivity, specificity, ROC curve or verdict.
    """

    name: str
    answers: Mapping[str, str] = field(default_factory=dict)
    scores: Mapping[str, float] = field(default_factory=dict)
    threshold: float | None = None
    left_out: Collection[str] = ()
    chose_cases: bool = False


@dataclass(frozen=True, kw_only=True)
class Study:
    """The input of `analyse`. Only the question and the votes are needed."""

    question: Question
    votes: Sequence[Vote]
    title: str = "Reader study"
    design: Sequence[str] = ()
    """Sentences on how the cases were chosen and shown, which begin the report's methods."""
    readers: Sequence[Reader] = ()
    """In the report's order. Someone who voted and is not listed is an expert."""
    cases: Sequence[str] = ()
    """In the report's order, including any that nobody voted on. Cases that only `votes` name follow."""
    patients: Mapping[str, str] = field(default_factory=dict)
    """Case to patient. Where patients repeat, intervals are over patients, and McNemar and DeLong are withheld."""
    truth: Mapping[str, str] = field(default_factory=dict)
    reference: Reference | None = None
    """By default the truth if there is one."""
    consensus: ConsensusMethod | None = None
    """By default the median, or for a nominal question the majority."""
    adjudications: Mapping[str, str] = field(default_factory=dict)
    """Case to the adjudicator's answer. It counts only where the experts are tied, and `NOT_CLASSIFIABLE` settles
    nothing. Once a tie is settled, the consensus leads in place of that of the other experts."""
    adjudicator: str = ""
    models: Sequence[Model] = ()
    """The first one leads the report."""
    endpoint: Endpoint = "both"
    """`both` is sensitivity and specificity. A question without a positive answer is always judged by accuracy."""
    margin: float = 0.05
    """How far the model may fall below the mean expert and still be non-inferior, as a share."""
    prevalence: float | None = None
    """The share of positives in practice, for PPV, NPV and saved time."""
    balanced: bool = False
    """The sample was balanced by label, so that without `prevalence` PPV and NPV are undefined."""
    assisted: Sequence[Vote] = ()
    """The second arm: the same readers on the same cases, with the model's findings in view."""
    synthetic: bool = False
    """The slides were generated, which the report, its figures and the JSON then say."""
