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
from coverslip.stats.comparison import measure_verdict
from coverslip.stats.estimates import LEVEL
from coverslip.stats.intervals import Statistic
from coverslip.stats.power import power
from tests.support.simulated_studies import Population

CASES = 74
READERS = 11
MARGIN = 0.05
LEAST_COVERAGE = 0.92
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
    """Analyse one study with new readers and cases. Yields the kind and name of an outcome, and if it happened."""
    skills = population.skills(random, READERS)
    study = population.draw(random, skills, CASES, missing)
    results = analyse(replace(study, margin=MARGIN))
    for name, value in population.agreement(skills).items():
        figure = results.pairs[0].kappa if name == "cohen_kappa" else getattr(results.agreement, name)
        yield "coverage", name, covers(figure, value)

    model = results.models[0]
    # Each measure is a weighted mean of sensitivity and specificity.
    weights_by_measure = {
        "sensitivity": np.array([1.0, 0.0]),
        "specificity": np.array([0.0, 1.0]),
        "accuracy": np.array([population.prevalence, 1 - population.prevalence]),
    }
    for name, weights in weights_by_measure.items():
        true_model = np.dot(population.model, weights)
        true_mean_reader = np.dot(population.experts, weights)
        true_first_reader = population.rates(skills)[0] @ weights
        with_mean = model.non_inferiority.measures[name]
        with_first = model.beside[0].differences[name]
        yield (
            "coverage",
            f"model minus mean reader, {name}",
            covers(with_mean.difference, true_model - true_mean_reader),
        )
        yield (
            "coverage",
            f"model minus one reader, {name}",
            covers(with_first.difference, true_model - true_first_reader),
        )
        yield "non_inferior", name, measure_verdict(with_mean, MARGIN)[0] == "non-inferior"
        symmetric = with_mean.obuchowski_rockette
        yield "non_inferior_by_symmetric_interval", name, symmetric is not None and symmetric.low > -MARGIN
    yield "non_inferior", "both", model.non_inferiority.verdict == "non-inferior"


def simulate(scenario: str, studies: int) -> dict[str, dict[str, float]]:
    seed = 2000 + list(SCENARIOS).index(scenario)
    random = np.random.default_rng(seed)
    counts = Counter[tuple[str, str]]()
    for _ in range(studies):
        for kind, name, happened in outcomes(*SCENARIOS[scenario], random):
            counts[kind, name] += int(happened)
    shares: dict[str, dict[str, float]] = {}
    for (kind, name), count in counts.items():
        shares.setdefault(kind, {})[name] = count / studies
    return shares


def main(studies: int) -> None:
    with ProcessPoolExecutor() as pool:
        futures = {scenario: pool.submit(simulate, scenario, studies) for scenario in SCENARIOS}
    results = {scenario: future.result() for scenario, future in futures.items()}
    allowed = LEVEL + 2 * math.sqrt(LEVEL * (1 - LEVEL) / studies)
    coverages: list[float] = []
    false_verdicts: list[float] = []
    for scenario, shares in results.items():
        coverages += shares["coverage"].values()
        if "at the margin" in scenario:
            false_verdicts += shares["non_inferior"].values()
    lowest = min(coverages)
    highest = max(false_verdicts)
    predicted = {}
    for endpoint in ("sensitivity", "specificity", "accuracy", "both"):
        predicted[endpoint] = round(power(cases=CASES, readers=READERS, positives=48, endpoint=endpoint), 3)
    report(
        studies=studies,
        scenarios=results,
        predicted_power=predicted,
        lowest_coverage=lowest,
        highest_false_non_inferior=highest,
        allowed_false_non_inferior=round(allowed, 4),
    )
    if lowest < LEAST_COVERAGE or highest > allowed:
        raise SystemExit("A promise is broken.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
