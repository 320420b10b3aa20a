"""Makes this version's synthetic installation: `python -m tests.coverslip_ops.backup.released.make`.

Run it for a release, and never change what it made for an earlier one.
"""

import os
import shutil
import socket
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path

from coverslip_site.startup import set_up_django

NEUTRAL_FOLDER = "/srv/coverslip"


def forget_this_machine(scratch):
    from django.db import connection

    with connection.cursor() as cursor:
        for table, column in (("jobs_job", "arguments"), ("annotations_annotationimport", "paths")):
            cursor.execute(f"UPDATE {table} SET {column} = replace({column}, %s, %s)", [str(scratch), NEUTRAL_FOLDER])
        cursor.execute("VACUUM")


def pack(scratch, target):
    """In one file, where the backup's copies take no room of their own."""
    for path in [*scratch.glob("home/slides/*/*/cache"), *scratch.glob("home/*")]:
        if path.name not in ("coverslip.sqlite3", "secret-key", "slides", "models", "predictions", "jobs", "uploads"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    traces = [str(scratch), str(Path(__file__).parents[4]), sys.prefix, f"{socket.gethostname()}:{os.getpid()}"]
    for path in filter(Path.is_file, scratch.glob("home/**/*")):
        assert not any(trace.encode() in path.read_bytes() for trace in traces), path
    with tarfile.open(target, "w:xz", preset=9) as archive:
        for name in ("home", "backup"):
            archive.add(
                scratch / name, name, filter=lambda each: each.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )


def main(scratch):
    os.environ.update(COVERSLIP_HOME=str(scratch / "home"), COVERSLIP_WEIGHTS=str(scratch / "weights"))
    for name in ("DATABASE_URL", "BROKER_URL", "COVERSLIP_URL", "DJANGO_SETTINGS_MODULE"):
        os.environ.pop(name, None)
    set_up_django()
    from coverslip_ops.backup.schema import migrate

    migrate()
    from django.db import connection

    from coverslip_ops.backup.backup import back_up
    from tests.coverslip_ops.backup.released.describing import write_description
    from tests.coverslip_ops.backup.released.filling import fill

    folder = Path(__file__).with_name(metadata.version("coverslip"))
    folder.mkdir(exist_ok=True)
    secrets = fill(scratch)
    forget_this_machine(scratch)
    write_description(folder / "description.json", secrets, scratch / "scans")
    assert not back_up(scratch / "backup")["failed"]
    connection.close()
    pack(scratch, folder / "installation.tar.xz")
    print({path.name: path.stat().st_size for path in folder.iterdir()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
