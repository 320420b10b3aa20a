"""Web, two workers, PostgreSQL and Redis on hosts of their own, under kills, partitions and delays. It needs root.

python -m benchmarks.cluster FOLDER [--kills 1000] [--partitions 100] [--seed 0] [--minutes N]
"""

import argparse
import signal
from functools import partial
from pathlib import Path

from benchmarks.cluster.trial import Plan, run_trial
from tests.support.rig.cluster import cluster_in
from tests.support.rig.network import PROGRAMS, can_make_networks
from training.methods.unet.recipes import STANDARD
from training.methods.weights import pretrained_file

PEOPLE = 10
SECONDS_PER_KILL = 2
SECONDS_PER_PARTITION = 15
QUICK_ROUND = {"preset": "quick", "minutes": 0.03}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="A new folder for the installation and its logs.")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--partitions", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, help="The time over which the faults are spread.")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already.")
    if not can_make_networks():
        parser.error(f"It needs root, and these programs: {', '.join(PROGRAMS)}.")
    return options


def main() -> None:
    options = parse_options()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that the hosts are removed
    seconds = max(options.kills * SECONDS_PER_KILL, options.partitions * SECONDS_PER_PARTITION)
    if options.minutes:
        seconds = 60 * options.minutes
    plan = Plan(options.kills, options.partitions, seconds, QUICK_ROUND, pause=2, seed=options.seed)
    pretrained_file(STANDARD.encoder)  # the hosts cannot download it
    with cluster_in(options.folder, people=PEOPLE, slides=3, repeats=3) as cluster:
        results = run_trial(cluster, plan, partial(print, flush=True))
    print(f"\n{results.tables()}\n")
    reasons = [*results.violations(), *(f"it is not true that {text}" for text in results.idleness())]
    if reasons:
        raise SystemExit("\n".join(f"Failed: {reason}" for reason in reasons))
    print("Passed.")


if __name__ == "__main__":
    main()
