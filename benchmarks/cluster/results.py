"""What a run has shown: its table, and the reasons why it has failed, if any."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.cluster.faults import MODEL_JOBS, Fault
from tests.support.rig.witness import Testimony

JOB_NAMES = {"round": "Rounds", "predict-slide": "Predictions", "export-annotations": "Exports"}
# A job gives up after it has lost two workers, or its database ten times. No other cause may be left by a fault.
LOST_WORKERS = "died twice"
LOST_DATABASE = "lost its database"
CAME_BACK = "a worker came back after its job had been taken"
MOSTLY_AT_WORK = "half of the faults met a running job"


@dataclass(frozen=True)
class Results:
    faults: Sequence[Fault]
    writes: dict[str, Any]
    longest_wait: float
    jobs: Counter[tuple[str, str]]
    restarted: int
    causes: Sequence[str]
    unended: int
    findings: int
    repeated_findings: int
    testimony: Testimony
    doctor_problems: Sequence[str]
    seconds: float

    def violations(self) -> list[str]:
        counts = {
            "acknowledged edits or votes were lost": self.writes["lost"],
            "edits or votes were stored twice": self.writes["extra"],
            "jobs never ended": self.unended,
            "findings were stored twice": self.repeated_findings,
        }
        other_causes = [cause for cause in self.causes if LOST_WORKERS not in cause and LOST_DATABASE not in cause]
        return [
            *(f"{count} {text}" for text, count in counts.items() if count),
            *(f"refused: {answer}" for answer in self.writes["refused"]),
            *(f"a job failed: {cause}" for cause in other_causes),
            *(f"stale write by {write}" for write in self.testimony.stale),
            *(f"doctor: {problem}" for problem in self.doctor_problems),
        ]

    def idleness(self) -> list[str]:
        """What would have had to happen for the run to prove anything, and did not."""
        hits = sum(bool(fault.jobs) for fault in self.faults)
        happened = {
            "an edit was stored": self.writes["edits"],
            "a vote was stored": self.writes["votes"],
            "a request was sent again": self.writes["sent_again"],
            MOSTLY_AT_WORK: 2 * hits >= len(self.faults),
            "packets were dropped": sum(fault.dropped_packets for fault in self.faults),
            "a job was taken from its worker": self.testimony.takeovers,
            CAME_BACK: self.testimony.returned,
            "a job was done after a restart": self.restarted,
            "writes of rows and files were watched": self.testimony.row_writes and self.testimony.file_writes,
        }
        for kind, name in JOB_NAMES.items():
            happened[f"{name.lower()} were done"] = self.jobs[kind, "done"]
        return [text for text, count in happened.items() if not count]

    def tables(self) -> str:
        faults = _table(("Fault", "Times", "While a job ran", "While a round or prediction ran"), self._fault_rows())
        outcome = _table(("Outcome", ""), self._outcome_rows())
        return f"{faults}\n\n{outcome}"

    def _fault_rows(self) -> list[tuple[object, ...]]:
        rows: list[tuple[object, ...]] = []
        for kind in ("kill", "partition", "delay"):
            of_kind = [fault for fault in self.faults if fault.kind == kind]
            rows.append((f"**{kind.capitalize()}s**", *_hits(of_kind)))
            details = sorted({fault.detail for fault in of_kind})
            if len(details) > 1:
                rows += [(detail, *_hits([fault for fault in of_kind if fault.detail == detail])) for detail in details]
        return rows

    def _outcome_rows(self) -> list[tuple[object, ...]]:
        writes = self.writes
        seen = self.testimony
        cuts = [fault.dropped_packets for fault in self.faults if fault.kind == "partition"]
        gave_up = [sum(phrase in cause for cause in self.causes) for phrase in (LOST_WORKERS, LOST_DATABASE)]
        still_failed = sum(count for (_, state), count in self.jobs.items() if state == "failed")
        figures: dict[str, Sequence[int]] = {
            "Partitions that dropped packets; packets": (sum(map(bool, cuts)), sum(cuts)),
            "Edits; votes; of those, sent more than once": (writes["edits"], writes["votes"], writes["sent_again"]),
            "**Lost; stored twice; refused**": (writes["lost"], writes["extra"], len(writes["refused"])),
            "Longest wait for an edit or vote to be stored, in seconds": (round(self.longest_wait),),
            "Rounds; predictions; exports that were done": [self.jobs[kind, "done"] for kind in JOB_NAMES],
            "Jobs that were done after a restart": (self.restarted,),
            "Jobs that gave up after losing two workers; after losing the database ten times": gave_up,
            "Jobs that stayed failed after **Try again**": (still_failed,),
            "**Jobs that failed for another cause; without an end**": (len(self.causes) - sum(gave_up), self.unended),
            "Jobs taken from a worker; of those, from one that came back": (seen.takeovers, seen.returned),
            "Jobs' writes of rows; of files": (seen.row_writes, seen.file_writes),
            "**Stale writes**": (len(seen.stale),),
            "Findings at the end; **stored twice**": (self.findings, self.repeated_findings),
            "**Problems that `doctor` finds**": (len(self.doctor_problems),),
            "Minutes": (round(self.seconds / 60),),
        }
        return [(name, "; ".join(f"{number:,}" for number in numbers)) for name, numbers in figures.items()]


def _hits(faults: Sequence[Fault]) -> tuple[str, ...]:
    with_job = sum(bool(fault.jobs) for fault in faults)
    with_model = sum(not set(fault.jobs).isdisjoint(MODEL_JOBS) for fault in faults)
    return tuple(f"{count:,}" for count in (len(faults), with_job, with_model))


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    lines.insert(1, "|" + "---|" * len(header))
    return "\n".join(lines)
