"""Dawid and Skene's consensus, which learns how far to trust each reader."""

from dataclasses import dataclass

import numpy as np
import scipy

from coverslip.stats.intervals import Array

MAX_ITERATIONS = 2000
# EM can creep along a plateau for dozens of steps, so a looser tolerance changes labels.
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Fit:
    probabilities: Array
    """Cases by answers. All zero for a case without votes."""
    priors: Array
    confusion: Array
    """Readers by true answer by given answer."""
    log_likelihood: float


def dawid_skene(case: Array, reader: Array, answer: Array, *, cases: int, readers: int, answers: int) -> Fit:
    """Unsmoothed EM from the vote shares. A reader may vote again on a case.

    `case`, `reader` and `answer` hold a code for each vote; `cases`, `readers` and `answers` are how many there are.
    """
    voted, row = np.unique(case, return_inverse=True)
    ones = np.ones(len(case))
    votes = scipy.sparse.csr_array((ones, (row, reader * answers + answer)), shape=(len(voted), readers * answers))
    posterior = scipy.sparse.csr_array((ones, (row, answer)), shape=(len(voted), answers)).toarray()
    posterior /= posterior.sum(axis=1, keepdims=True)
    for _ in range(MAX_ITERATIONS):
        priors = posterior.mean(axis=0)
        given_by_true = (votes.T @ posterior).reshape(readers, answers, answers)
        given_by_true /= np.maximum(given_by_true.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        with np.errstate(divide="ignore"):
            joint = votes @ np.log(given_by_true).reshape(-1, answers) + np.log(priors)
        likelihoods = scipy.special.logsumexp(joint, axis=1, keepdims=True)
        previous = posterior
        posterior = np.exp(joint - likelihoods)
        if np.abs(posterior - previous).max() < TOLERANCE:
            break
    probabilities = np.zeros((cases, answers))
    probabilities[voted] = posterior
    return Fit(probabilities, priors, given_by_true.swapaxes(1, 2), float(likelihoods.sum()))
