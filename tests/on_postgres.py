"""Runs pytest with its arguments on a PostgreSQL server of its own. SQLite lets one writer in, which hides races."""

import os
import subprocess
import sys

from tests.support.rig.services import Postgres

if __name__ == "__main__":
    with Postgres("fsync=off") as server:
        environment = os.environ | {"TEST_DATABASE_URL": server.url()}
        sys.exit(subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], env=environment).returncode)
