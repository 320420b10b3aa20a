"""The faults of a run. Each host's kills, the partitions and the delays go on at the same time, on a thread each."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from tests.support.rig.cluster import HOSTS, SERVERS, STALE_SECONDS, WORKERS, Cluster
from tests.support.rig.services import eventually, has_ended
from tests.support.rig.witness import Attempt

# Of 100 kills. What takes seconds of processor time to start again is killed less often, so that work still goes on.
KILL_WEIGHTS = {
    ("web", "process"): 42,
    ("redis", "host"): 29,
    ("postgres", "host"): 10,
    ("worker-1", "process"): 5,
    ("worker-2", "process"): 5,
    ("web", "host"): 5,
    ("worker-1", "host"): 2,
    ("worker-2", "host"): 2,
}
EVERYBODY = "all"
BUSY_WORKER = "whichever worker trains or predicts"
MODEL_JOBS = ("round", "predict-slide")
# Hosts that are not paired here never talk to each other. As 13 shares no factor with the 2 lengths and the 3 choices
# of direction, 78 partitions meet every combination.
LINKS = (
    (BUSY_WORKER, "postgres"),
    ("web", "postgres"),
    (BUSY_WORKER, EVERYBODY),
    ("web", "redis"),
    (BUSY_WORKER, "postgres"),
    (BUSY_WORKER, "redis"),
    ("postgres", EVERYBODY),
    ("browsers", "web"),
    (BUSY_WORKER, EVERYBODY),
    (BUSY_WORKER, "redis"),
    ("web", EVERYBODY),
    ("redis", EVERYBODY),
    (BUSY_WORKER, "postgres"),
)
SHORT_SECONDS = (1, 0.6 * STALE_SECONDS)
LONG_SECONDS = (STALE_SECONDS + 6, STALE_SECONDS + 12)
COMING_BACK_SECONDS = 4
DELAY_SECONDS = (5, 10)
PARTITIONS_PER_DELAY = 4
PATIENCE_SECONDS = 10  # how long a fault waits for a job to hit
HURRIED_HOSTS = ("web", "redis")  # killed too often for that
START_SECONDS = 300


class Aborted(Exception):
    """The run is being ended early."""


@dataclass(frozen=True)
class Fault:
    """One that has happened. `jobs` are the kinds of job that ran at that moment: on the host, if it is a worker's."""

    kind: str
    detail: str
    jobs: Sequence[str]
    dropped_packets: int = 0


def choose_victims(count: int) -> list[tuple[str, str]]:
    """Each victim once, and then in proportion to `KILL_WEIGHTS`."""
    chosen = Counter[tuple[str, str]]()
    for _ in range(count):
        chosen[min(KILL_WEIGHTS, key=lambda victim: chosen[victim] / KILL_WEIGHTS[victim])] += 1
    return list(chosen.elements())


class Faults:
    """Spreads faults over `seconds`. A fault that is due waits until its victim is up again, so it may take longer."""

    def __init__(self, cluster: Cluster, *, seconds: float, seed: int) -> None:
        self._cluster = cluster
        self._seconds = seconds
        self._seed = seed
        self._began = time.monotonic()
        # A worker is not killed while it is cut off, so that it does come back with what it was doing.
        self._turns = {host: threading.Lock() if host in WORKERS else nullcontext() for host in HOSTS}
        self.aborting = threading.Event()
        self.happened: list[Fault] = []

    def tasks(self, *, kills: int, partitions: int) -> list[Callable[[], None]]:
        victims = choose_victims(kills)
        tasks: list[Callable[[], None]] = []
        for host in SERVERS:
            scopes = [scope for victim, scope in victims if victim == host]
            tasks.append(partial(self._kill_all, host, scopes))
        delays = -(-partitions // PARTITIONS_PER_DELAY)
        return [*tasks, partial(self._cut_all, partitions), partial(self._delay_all, delays)]

    def _kill_all(self, host: str, scopes: list[str]) -> None:
        rng = random.Random(f"{self._seed} {host}")
        rng.shuffle(scopes)
        moments = sorted(rng.uniform(0, self._seconds) for _ in scopes)
        for scope, moment in zip(scopes, moments, strict=True):
            self._wait_until(moment)
            self._wait_for(partial(self._cluster.is_up, host), START_SECONDS)
            self._pause(rng.uniform(0.2, 1))
            if host not in HURRIED_HOSTS:
                self._wait_for_job(host)
            with self._turns[host]:
                if scope == "host":
                    self._kill_host(host)
                else:
                    self._kill_process(host, rng)
            self._wait_for(partial(self._cluster.is_up, host), START_SECONDS)

    def _kill_host(self, host: str) -> None:
        server = self._cluster.servers[host]
        jobs = self._jobs_at_stake(host)
        server.kill()
        self.happened.append(Fault("kill", f"{_role(host)}, all its processes", jobs))
        server.start()

    def _kill_process(self, host: str, rng: random.Random) -> None:
        """On a worker's host, one that has a job if any has."""
        attempts = self._attempts_on(host)
        busy_pids = {attempt.pid for attempt in attempts}
        leaves = self._cluster.leaves(host)
        victim = rng.choice([process for process in leaves if process.pid in busy_pids] or leaves)
        jobs = [attempt.kind for attempt in attempts if attempt.pid == victim.pid or host not in WORKERS]
        victim.kill()
        eventually(partial(has_ended, victim))
        self.happened.append(Fault("kill", f"{_role(host)}, one process", jobs))

    def _cut_all(self, count: int) -> None:
        rng = random.Random(f"{self._seed} partitions")
        for number, (host, other) in zip(self._evenly(count), itertools.cycle(LINKS)):
            with suppress(TimeoutError):
                self._wait_for(self._hosts_with_model_jobs, PATIENCE_SECONDS)
            if host == BUSY_WORKER:
                host = rng.choice(self._hosts_with_model_jobs() or WORKERS)
            others = _everybody_but(host) if other == EVERYBODY else [other]
            outgoing = [(host, name) for name in others]
            incoming = [(name, host) for name in others]
            directions = (outgoing + incoming, outgoing, incoming)[number % 3]
            is_long = number % 2 == 0
            with self._turns[host]:
                with self._cluster.network.cut(directions) as cut:
                    jobs = self._jobs_at_stake(host)
                    self._pause(rng.uniform(*(LONG_SECONDS if is_long else SHORT_SECONDS)))
                self._pause(COMING_BACK_SECONDS if is_long else 0)
            detail = f"{'long' if is_long else 'short'}, {'one-sided' if number % 3 else 'both ways'}"
            self.happened.append(Fault("partition", detail, jobs, cut.dropped_packets))

    def _delay_all(self, count: int) -> None:
        rng = random.Random(f"{self._seed} delays")
        for _, host in zip(self._evenly(count), itertools.cycle(SERVERS)):
            with self._cluster.network.delayed(host):
                jobs = self._jobs_at_stake(host)
                self._pause(rng.uniform(*DELAY_SECONDS))
            self.happened.append(Fault("delay", "one host's link", jobs))

    def _evenly(self, count: int) -> Iterator[int]:
        for number in range(count):
            self._wait_until(number * self._seconds / count)
            yield number

    def _attempts_on(self, host: str) -> list[Attempt]:
        """Every job depends on a host that is not a worker's."""
        return [attempt for attempt in self._cluster.witness.running() if host == attempt.host or host not in WORKERS]

    def _hosts_with_model_jobs(self) -> list[str]:
        return [attempt.host for attempt in self._cluster.witness.running() if attempt.kind in MODEL_JOBS]

    def _jobs_at_stake(self, host: str) -> list[str]:
        return [attempt.kind for attempt in self._attempts_on(host)]

    def _wait_for_job(self, host: str) -> None:
        with suppress(TimeoutError):
            self._wait_for(partial(self._attempts_on, host), PATIENCE_SECONDS)

    def _wait_for(self, check: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not check():
            if time.monotonic() > deadline:
                raise TimeoutError(f"{check} was not true within {seconds} s")
            self._pause(0.25)

    def _wait_until(self, moment: float) -> None:
        self._pause(self._began + moment - time.monotonic())

    def _pause(self, seconds: float) -> None:
        if self.aborting.wait(max(0, seconds)):
            raise Aborted


def _everybody_but(host: str) -> list[str]:
    """The run itself watches the database from the browsers' host, so that link stays."""
    return [name for name in (HOSTS if host == "web" else SERVERS) if name != host]


def _role(host: str) -> str:
    return "worker" if host in WORKERS else host
