"""Synthetic reader studies whose true values are known.

A rater is right on a case when her skill, the case's ease and chance add up to more than zero. All three are normal.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from coverslip.stats.intervals import Array
from coverslip.stats.study import BINARY, Model, Question, Study, Vote

QUESTION = Question(BINARY, "binary", positive="positive")


@dataclass(frozen=True)
class Population:
    """`experts` and `model` are the true sensitivity and specificity; for the experts, of their mean."""

    experts: tuple[float, float] = (0.9, 0.9)
    model: tuple[float, float] = (0.9, 0.9)
    prevalence: float = 48 / 74
    case_share: float = 0.55
    """How much of the noise is the case's, and so shared by all raters."""
    reader_spread: float = 0.15

    def skills(self, random: np.random.Generator, readers: int) -> Array:
        """Readers by sensitivity and specificity, on the normal scale."""
        mean = special.ndtri(self.experts) * math.hypot(1, self.reader_spread)
        return mean + self.reader_spread * random.normal(size=(readers, 2))

    @staticmethod
    def rates(skills: Array) -> Array:
        return special.ndtr(skills)

    def draw(self, random: np.random.Generator, skills: Array, cases: int, missing: float = 0) -> Study:
        positive = random.random(cases) < self.prevalence
        ease = math.sqrt(self.case_share) * random.normal(size=cases)
        raters = np.vstack([skills, special.ndtri(self.model)])[:, 1 - positive]
        sureness = raters + ease + math.sqrt(1 - self.case_share) * random.normal(size=raters.shape)
        *readers, model = np.where(positive, sureness, -sureness)
        names = [f"case {number + 1}" for number in range(cases)]
        votes = [
            Vote(name, f"reader {number}", BINARY[says])
            for number, own in enumerate(readers, 1)
            for name, says, kept in zip(names, (own > 0).tolist(), random.random(cases) >= missing, strict=True)
            if kept
        ]
        scores = dict(zip(names, special.expit(2 * model).tolist(), strict=True))
        truth = {name: BINARY[each] for name, each in zip(names, positive.tolist(), strict=True)}
        return Study(question=QUESTION, votes=votes, truth=truth, models=[Model("model", {}, scores, threshold=0.5)])

    def agreement(self, skills: Array) -> dict[str, float]:
        """The true coefficients of these readers over all cases, and Cohen's kappa of the first two."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(60)
        right = special.ndtr((skills[:, :, None] + math.sqrt(self.case_share) * nodes) / math.sqrt(1 - self.case_share))
        says_yes = np.hstack([right[:, 0], 1 - right[:, 1]])
        weights = np.outer([self.prevalence, 1 - self.prevalence], weights / weights.sum()).ravel()
        same = (says_yes * weights) @ says_yes.T + ((1 - says_yes) * weights) @ (1 - says_yes).T
        agree, shares = same[np.triu_indices(len(same), 1)].mean(), says_yes @ weights
        spread, apart = 2 * shares.mean() * (1 - shares.mean()), shares[0] + shares[1] - 2 * shares[0] * shares[1]
        return {
            "percent_agreement": agree,
            "fleiss_kappa": 1 - (1 - agree) / spread,
            "krippendorff_alpha": 1 - (1 - agree) / spread,
            "gwet_ac1": (agree - spread) / (1 - spread),
            "cohen_kappa": 1 - (1 - same[0, 1]) / apart,
        }
