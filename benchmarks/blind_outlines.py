"""Compares three synthetic sets of outlines on a slide of 100,000 x 60,000 pixels.

python -m benchmarks.blind_outlines [OBJECTS]
"""

import resource
import sys
import time

import numpy as np
import shapely

from coverslip.stats.outlines import Comparison

WIDTH, HEIGHT, PEOPLE, VERTICES, FOUND = 100_000, 60_000, 3, 100, 0.85


def main(objects: int) -> None:
    random, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    centres, oval = random.uniform(0, (WIDTH, HEIGHT), (objects, 2)), np.c_[60 * np.cos(angles), 15 * np.sin(angles)]

    def outline(centre: np.ndarray) -> shapely.Polygon:
        wobble = 1 + 0.08 * np.sin(angles * random.integers(2, 7) + random.uniform(0, 6))
        return shapely.Polygon(centre + random.normal(0, 3, 2) + oval * wobble[:, None])

    people = [[(outline(centre), 1) for centre in centres if random.random() < FOUND] for _ in range(PEOPLE)]
    started = time.process_time()
    comparison = Comparison(people, shapely.box(0, 0, WIDTH, HEIGHT))
    places = comparison.differences()
    consensus = [comparison.outlines(each) for each in (comparison.tally.majority(), comparison.tally.staple())]
    seconds, megabytes = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{sum(map(len, people)):,} outlines, {len(places):,} places, {len(consensus[0]):,} majority outlines")
    print(f"{seconds:.1f} s of one core, {megabytes:.0f} MB at most")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
