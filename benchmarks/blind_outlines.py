"""Compares three synthetic sets of outlines on a slide of 100,000 x 60,000 pixels.

python -m benchmarks.blind_outlines [OBJECTS]
"""

import resource
import sys
import time

import numpy as np
import shapely

from coverslip.stats.outlines import Comparison

WIDTH = 100_000
HEIGHT = 60_000
PEOPLE = 3
VERTICES = 100
FOUND = 0.85


def main(objects: int) -> None:
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    oval = np.column_stack([60 * np.cos(angles), 15 * np.sin(angles)])
    centres = rng.uniform(0, (WIDTH, HEIGHT), (objects, 2))

    def outline(centre: np.ndarray) -> shapely.Polygon:
        wobble = 1 + 0.08 * np.sin(angles * rng.integers(2, 7) + rng.uniform(0, 6))
        return shapely.Polygon(centre + rng.normal(0, 3, 2) + oval * wobble[:, None])

    def outlines_of_a_person() -> list[tuple[shapely.Polygon, int]]:
        return [(outline(centre), 1) for centre in centres if rng.random() < FOUND]

    people = [outlines_of_a_person() for _ in range(PEOPLE)]
    started = time.process_time()
    comparison = Comparison(people, shapely.box(0, 0, WIDTH, HEIGHT))
    places = comparison.differences()
    decisions = [comparison.tally.majority(), comparison.tally.staple()]
    majority, _ = [comparison.outlines(decision) for decision in decisions]
    seconds = time.process_time() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{sum(map(len, people)):,} outlines, {len(places):,} places, {len(majority):,} majority outlines")
    print(f"{seconds:.1f} s of one core, {megabytes:.0f} MB at most")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
