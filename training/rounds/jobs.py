"""The kinds of job that belong to rounds."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind, NoArguments
from coverslip.jobs.models import Queue


class RoundPieceArguments(TypedDict):
    part: str
    piece: str


class RestoreOverlaysArguments(TypedDict):
    slides: list[int]


FORECAST = JobKind[NoArguments]("forecast", Queue.SHORT, "training.rounds.forecast:run_forecast")
ROUND = JobKind[NoArguments]("round", Queue.TRAIN, "training.rounds.runner:run_round")
ROUND_PIECE = JobKind[RoundPieceArguments]("round-piece", Queue.TRAIN, "training.rounds.runner:run_round_piece")
RESTORE_OVERLAYS = JobKind[RestoreOverlaysArguments](
    "restore-overlays", Queue.PREDICT, "training.rounds.draft_withdrawal:run_restore_overlays"
)
