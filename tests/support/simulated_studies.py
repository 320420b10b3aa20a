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
        """A study of new cases, read by these readers and the model. `missing` is the share of votes left out."""
        positive = random.random(cases) < self.prevalence
        ease = math.sqrt(self.case_share) * random.normal(size=cases)
        rater_skills = np.vstack([skills, special.ndtri(self.model)])
        skill_on_case = rater_skills[:, 1 - positive]
        chance = math.sqrt(1 - self.case_share) * random.normal(size=skill_on_case.shape)
        correctness = skill_on_case + ease + chance
        *reader_logits, model_logits = np.where(positive, correctness, -correctness)
        names = [f"case {number + 1}" for number in range(cases)]
        votes = []
        for number, logits in enumerate(reader_logits, 1):
            kept = random.random(cases) >= missing
            for name, says_positive, is_kept in zip(names, (logits > 0).tolist(), kept, strict=True):
                if is_kept:
                    votes.append(Vote(name, f"reader {number}", BINARY[says_positive]))
        scores = dict(zip(names, special.expit(2 * model_logits).tolist(), strict=True))
        truth = {name: BINARY[is_positive] for name, is_positive in zip(names, positive.tolist(), strict=True)}
        return Study(question=QUESTION, votes=votes, truth=truth, models=[Model("model", {}, scores, threshold=0.5)])

    def agreement(self, skills: Array) -> dict[str, float]:
        """The true coefficients of these readers over all cases, and Cohen's kappa of the first two."""
        nodes, node_weights = np.polynomial.hermite_e.hermegauss(60)  # to integrate over the ease of a case
        ease = math.sqrt(self.case_share) * nodes
        right = special.ndtr((skills[:, :, None] + ease) / math.sqrt(1 - self.case_share))
        says_yes = np.hstack([right[:, 0], 1 - right[:, 1]])
        says_no = 1 - says_yes
        weights = np.outer([self.prevalence, 1 - self.prevalence], node_weights / node_weights.sum()).ravel()
        pair_agreement = (says_yes * weights) @ says_yes.T + (says_no * weights) @ says_no.T
        observed = pair_agreement[np.triu_indices(len(pair_agreement), 1)].mean()
        yes_shares = says_yes @ weights
        chance_disagreement = 2 * yes_shares.mean() * (1 - yes_shares.mean())
        first, second = yes_shares[:2]
        pair_chance_disagreement = first + second - 2 * first * second
        return {
            "percent_agreement": observed,
            "fleiss_kappa": 1 - (1 - observed) / chance_disagreement,
            "krippendorff_alpha": 1 - (1 - observed) / chance_disagreement,
            "gwet_ac1": (observed - chance_disagreement) / (1 - chance_disagreement),
            "cohen_kappa": 1 - (1 - pair_agreement[0, 1]) / pair_chance_disagreement,
        }
