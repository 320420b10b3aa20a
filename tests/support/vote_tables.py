"""Synthetic tables of votes, and uploaded analyses of them."""

import csv
import io

import numpy as np

from coverslip.jobs.models import Job, JobState
from studies.reports.jobs import ANALYSE_VOTE_TABLE


def panel(cases=40, readers=3, accuracy=0.8, seed=3):
    """The truth as 0 or 1, and each reader's votes by her name."""
    generator = np.random.default_rng(seed)
    truth = generator.random(cases) < 0.5
    right = generator.random((readers, cases)) < np.reshape(accuracy, (-1, 1))
    return truth.astype(int), {f"r{number}": (truth == row).astype(int) for number, row in enumerate(right, 1)}


def table_text(columns, long=False):
    """A column for each of `columns` or, with `long`, a row for each vote."""
    rows = [[f"s{number}", *row] for number, row in enumerate(zip(*columns.values(), strict=True))]
    header = ["case", *columns]
    if long:
        rows = [[case, *vote] for case, *cells in rows for vote in zip(columns, cells, strict=True)]
        header = ["case", "reader", "answer"]
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()


def stored_analysis(project, by, title="Trial"):
    """One that has failed, and whose table is gone."""
    return Job.objects.create(
        project=project,
        kind=ANALYSE_VOTE_TABLE.name,
        queue=ANALYSE_VOTE_TABLE.queue,
        title="Statistics of a table of votes",
        arguments={"votes": "votes.csv", "title": title},
        state=JobState.FAILED,
        created_by=by,
    )
