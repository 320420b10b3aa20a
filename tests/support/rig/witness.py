"""Finds stale writes: those that an attempt made after its job had been taken from it.

Triggers record each takeover, and each write that `probe.py` has tagged. The times of their commits decide.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from coverslip.storage.checksums import SCRATCH_NAME
from tests.support.rig.services import has_ended
from tests.support.rig.site import Site

TRIGGERS = r"""
CREATE SCHEMA witness;
CREATE TABLE witness.writes (job bigint, attempt int, target text);
CREATE TABLE witness.takeovers (job bigint, attempt int);

CREATE FUNCTION witness.tag() RETURNS text[] LANGUAGE sql AS
    $$ SELECT regexp_match(left(current_query(), 40), '^/\* (\d+) (\d+) \*/') $$;

CREATE FUNCTION witness.note_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.writes SELECT tag[1]::bigint, tag[2]::int, TG_TABLE_NAME FROM witness.tag() AS tag
        WHERE tag IS NOT NULL AND EXISTS (SELECT FROM changed);
    RETURN NULL;
END $$;

CREATE FUNCTION witness.note_takeover() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.takeovers SELECT OLD.id, OLD.attempt WHERE (witness.tag())[1] IS DISTINCT FROM OLD.id::text;
    RETURN NULL;
END $$;

CREATE TRIGGER takeover AFTER UPDATE ON jobs_job FOR EACH ROW
    WHEN (OLD.state = 'running' AND NEW.state <> 'running' AND OLD.heartbeat_at IS NOT NULL)
    EXECUTE FUNCTION witness.note_takeover();
"""
WRITE_TRIGGER = """
CREATE TRIGGER witness_{verb} AFTER {verb} ON "{table}" REFERENCING {rows} TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION witness.note_write();
"""
COMMITTED_AT = "extract(epoch FROM pg_xact_commit_timestamp(xmin))::float"


@dataclass(frozen=True)
class Attempt:
    """An attempt at a job that a living process is working on."""

    host: str
    pid: int
    kind: str
    job: int


@dataclass
class Testimony:
    """`returned` counts the attempts that were still at work when their job was taken, and lived to find that out."""

    takeovers: int = 0
    returned: int = 0
    row_writes: int = 0
    file_writes: int = 0
    stale: list[str] = field(default_factory=list)


class Witness:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._folder = site.folder / "probe"
        (self._folder / "running").mkdir(parents=True)
        (self._folder / "files.jsonl").touch()
        self.worker_environment = {
            "DJANGO_SETTINGS_MODULE": "tests.support.rig.probe_settings",
            "PROBE_FOLDER": str(self._folder),
        }

    def install_triggers(self) -> None:
        """Once the database is migrated. PostgreSQL must run with `track_commit_timestamp`."""
        script = [TRIGGERS]
        for (table,) in self._site.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
            for verb, rows in (("insert", "NEW"), ("update", "NEW"), ("delete", "OLD")):
                script.append(WRITE_TRIGGER.format(verb=verb, table=table, rows=rows))
        self._site.execute("".join(script))

    def running(self) -> list[Attempt]:
        attempts = []
        for marker in (self._folder / "running").iterdir():
            host, pid, kind, job = marker.name.split()
            if _is_working(int(pid)):
                attempts.append(Attempt(host, int(pid), kind, int(job)))
            else:
                marker.unlink(missing_ok=True)
        return attempts

    def testify(self) -> Testimony:
        takeovers = self._site.rows(f"SELECT job, attempt, {COMMITTED_AT} FROM witness.takeovers")
        taken_at = {(job, attempt): moment for job, attempt, moment in takeovers}
        testimony = Testimony(takeovers=len(taken_at))

        def is_late(job: int, attempt: int, moment: float) -> bool:
            return moment > taken_at.get((job, attempt), moment)

        for job, attempt, moment, table in self._site.rows(
            f"SELECT job, attempt, {COMMITTED_AT}, target FROM witness.writes"
        ):
            testimony.row_writes += 1
            if is_late(job, attempt, moment):
                testimony.stale.append(f"job {job}, attempt {attempt}: {table}")
        for line in (self._folder / "files.jsonl").read_text().splitlines():
            job, attempt, moment, event, path = json.loads(line)
            if event == "left":
                testimony.returned += is_late(job, attempt, moment)
            elif not _is_private(Path(path), attempt):
                testimony.file_writes += 1
                if is_late(job, attempt, moment):
                    testimony.stale.append(f"job {job}, attempt {attempt}: {event} {path}")
        return testimony


def _is_working(pid: int) -> bool:
    try:
        return not has_ended(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return False


def _is_private(path: Path, attempt: int) -> bool:
    """Whether nobody else reads the file: it is a lock, a scratch file, or in the attempt's own output folder."""
    return path.suffix == ".lock" or bool(SCRATCH_NAME.fullmatch(path.name)) or f"out-{attempt}" in path.parts
