"""Do the intervals and the verdict keep their promises? Synthetic studies of 74 cases and 11 readers.

python -m benchmarks.study_coverage [STUDIES]
"""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from benchmarks.harness import report
from coverslip.stats.analysis import analyse
from coverslip.stats.comparison import verdict_on
from coverslip.stats.estimates import LEVEL
from coverslip.stats.intervals import Statistic
from coverslip.stats.power import power
from tests.support.simulated_studies import Population

CASES, READERS, MARGIN, LEAST_COVERAGE = 74, 11, 0.05, 0.92
# Each has a population, and the share of votes that are missing.
SCENARIOS = {
    "model at the margin": (Population(model=(0.85, 0.85)), 0.0),
    "model at the margin, a fifth of votes missing": (Population(model=(0.85, 0.85)), 0.2),
    "model at the margin, experts at 95%, unequal readers": (
        Population(experts=(0.95, 0.95), model=(0.9, 0.9), case_share=0.3, reader_spread=0.3),
        0.0,
    ),
    "model as good as the experts": (Population(), 0.0),
}


def covers(figure: Statistic, value: float) -> bool:
    return figure.low is not None and figure.high is not None and figure.low <= value <= figure.high


def outcomes(population: Population, missing: float, random: np.random.Generator) -> Iterator[tuple[str, str, bool]]:
    """One study with new readers and new cases, through the whole analysis."""
    skills = population.skills(random, READERS)
    results = analyse(replace(population.draw(random, skills, CASES, missing), margin=MARGIN))
    for name, value in population.agreement(skills).items():
        figure = results.pairs[0].kappa if name == "cohen_kappa" else getattr(results.agreement, name)
        yield "coverage", name, covers(figure, value)

    model, weights = results.models[0], np.array([population.prevalence, 1 - population.prevalence])
    for name, share in zip(("sensitivity", "specificity", "accuracy"), [*np.eye(2), weights], strict=True):
        with_mean, with_first = model.non_inferiority.measures[name], model.beside[0].differences[name]
        own, first = np.dot(population.model, share), population.rates(skills)[0] @ share
        yield (
            "coverage",
            f"model minus mean reader, {name}",
            covers(with_mean.difference, own - np.dot(population.experts, share)),
        )
        yield "coverage", f"model minus one reader, {name}", covers(with_first.difference, own - first)
        yield "non_inferior", name, verdict_on(with_mean, MARGIN)[0] == "non-inferior"
        plain = with_mean.obuchowski_rockette
        yield "non_inferior_by_symmetric_interval", name, plain is not None and plain.low > -MARGIN
    yield "non_inferior", "both", model.non_inferiority.verdict == "non-inferior"


def simulate(scenario: str, studies: int) -> dict[str, dict[str, float]]:
    random, counts = np.random.default_rng(list(SCENARIOS).index(scenario) + 2000), Counter[tuple[str, str]]()
    for _ in range(studies):
        for kind, name, happened in outcomes(*SCENARIOS[scenario], random):
            counts[kind, name] += bool(happened)
    shares: dict[str, dict[str, float]] = {}
    for (kind, name), count in counts.items():
        shares.setdefault(kind, {})[name] = count / studies
    return shares


def main(studies: int) -> None:
    with ProcessPoolExecutor() as pool:
        found = dict(zip(SCENARIOS, pool.map(simulate, SCENARIOS, [studies] * len(SCENARIOS)), strict=True))
    allowed = LEVEL + 2 * math.sqrt(LEVEL * (1 - LEVEL) / studies)
    lowest = min(min(each["coverage"].values()) for each in found.values())
    highest = max(max(each["non_inferior"].values()) for name, each in found.items() if "at the margin" in name)
    predicted = {
        endpoint: round(power(cases=CASES, readers=READERS, positives=48, endpoint=endpoint), 3)
        for endpoint in ("sensitivity", "specificity", "accuracy", "both")
    }
    report(
        studies=studies,
        scenarios=found,
        predicted_power=predicted,
        lowest_coverage=lowest,
        highest_false_non_inferior=highest,
        allowed_false_non_inferior=round(allowed, 4),
    )
    if lowest < LEAST_COVERAGE or highest > allowed:
        raise SystemExit("A promise is broken.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
