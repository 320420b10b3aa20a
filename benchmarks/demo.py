"""How long the demo takes until it serves, the first time and the second.

python -m benchmarks.demo
"""

import tempfile
from pathlib import Path

from benchmarks.harness import demo, report


def main() -> None:
    seconds = {}
    with tempfile.TemporaryDirectory() as home:
        for start in ("first", "second"):
            with demo(Path(home)) as served:
                seconds[f"{start}_start_seconds"] = served.seconds
    report(**seconds)


if __name__ == "__main__":
    main()
