"""The checks that are quick enough for a page: settings, database, broker, disk, workers, jobs and backups."""

import errno
import shutil
import stat
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from celery import current_app
from django.conf import settings
from django.core import checks
from django.db import connection
from django.utils import timezone

from coverslip.devices import device_setting
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job, JobState, Queue
from coverslip.jobs.queue import living_workers, lost_heartbeat
from coverslip.projects.models import Project
from coverslip.recency import MAX_CLOCK_SKEW
from coverslip.wording import counted, duration, format_bytes, listed
from coverslip_ops.backup import schema
from coverslip_ops.backup.inventory import TOP_FOLDERS
from coverslip_ops.backup.last_backup import last_backup
from coverslip_ops.doctor.mail_check import mail_notes, mail_problems, mail_summary
from coverslip_ops.erasure.jobs import ERASE
from coverslip_ops.ledger.closure import unconfirmed_people
from coverslip_ops.ledger.files import home_ledger
from coverslip_ops.ledger.mirrors import count_uncopied
from training.predictions.failures import unresolved_failures
from training.predictions.jobs import PREDICT_SLIDE

LITTLE_ROOM_BYTES = 10 * 10**9
OLD_BACKUP = timedelta(days=7)
FAILING_DISK = (
    "A system does that to a disk that is failing. Run `coverslip backup DIR` at once, and then look at the system's "
    "log and at how the disk is mounted."
)
SWEPT_WITHIN = timedelta(seconds=30)


@dataclass
class Check:
    """Each problem is a sentence that ends with the way out. A note needs no action at once."""

    name: str
    summary: str = ""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_settings() -> Check:
    reach = f"People reach it at {settings.PUBLIC_URL}." if settings.BEHIND_TLS else "It serves this machine alone."
    messages = checks.run_checks()
    if settings.BEHIND_TLS:
        messages += checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True)
    problems = set()
    for message in messages:
        if message.level >= checks.WARNING and not message.is_silenced():
            problems.add(f"{message.msg} {message.hint or ''}".strip())
    return Check("Settings", reach, sorted(problems))


def check_database() -> Check:
    version = ".".join(map(str, connection.get_database_version()))
    check = Check("Database", f"{connection.display_name} {version}.")
    if schema.unknown_migrations():
        check.problems.append("A newer Coverslip has used it. Install that version, or restore an earlier backup.")
    elif schema.is_behind():
        check.problems.append("It has not been migrated to this version. Start Coverslip again.")
    return check


def check_broker() -> Check:
    with current_app.connection_for_write() as broker:
        kind = "Redis" if broker.transport.driver_type == "redis" else broker.transport.driver_type
        check = Check("Broker", "A file in the home folder." if kind == "sql" else f"{kind} at {broker.host}.")
        try:
            broker.ensure_connection(max_retries=0, timeout=3)
        except Exception as error:  # each transport has errors of its own
            check.problems.append(f"It cannot be reached: {str(error).rstrip('.')}. Start it, or correct BROKER_URL.")
    return check


def check_disk() -> Check:
    home = settings.HOME
    usage = shutil.disk_usage(home)
    check = Check("Disk", f"{format_bytes(usage.free)} of {format_bytes(usage.total)} are free in {home}.")
    top_folders = [home / top for top in TOP_FOLDERS]
    for folder in filter(Path.exists, [home, *top_folders]):
        try:
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"probe")
        except OSError as error:
            is_disk_at_fault = error.errno in (errno.EROFS, errno.EIO)
            way_out = FAILING_DISK if is_disk_at_fault else "Check its owner and its disk."
            check.problems.append(f"{folder} cannot be written: {error.strerror}. {way_out}")
            if folder == home:  # the others would only say the same
                break
    if usage.free < settings.MIN_FREE_BYTES:
        check.problems.append("It is too full to take another slide. Make room.")
    elif usage.free < LITTLE_ROOM_BYTES:
        check.notes.append("There is room for only a few more scans.")
    if home.stat().st_mode & stat.S_IRWXO:
        check.notes.append(f"Every user of this machine may look into the home folder. Run `chmod o= {home}`.")
    return check


def check_workers() -> Check:
    counts = Counter(living_workers().values_list("queue", flat=True))
    if not counts:
        note = "A command does its own work; pages need `coverslip serve`."
        return Check("Workers", "None is running.", notes=[note])
    summary = ", ".join(f"{counts[queue]} for {queue}" for queue in Queue.values)
    check = Check("Workers", f"{summary}.")
    for queue in Queue.values:
        if not counts[queue]:
            check.problems.append(
                f"None takes the queue '{queue}', so its jobs wait. Run `coverslip worker --queues {queue}`."
            )
    return check


def check_jobs() -> Check:
    running = Job.objects.filter(state=JobState.RUNNING)
    waiting = Job.objects.filter(state=JobState.QUEUED)
    check = Check("Jobs", f"{running.count():,} running, {waiting.count():,} waiting.")
    silent = running.filter(lost_heartbeat(SWEPT_WITHIN)).select_related("project")
    if silent:
        names = listed(f"'{job}' in {job.project}" for job in silent)
        if living_workers().exists():
            check.problems.append(f"Stuck, and no worker has taken over: {names}. Restart the workers.")
        else:
            check.notes.append(f"Interrupted: {names}. Work goes on when a worker starts.")
    for job in Job.objects.filter(kind=ERASE.name, state=JobState.FAILED).select_related("project"):
        check.problems.append(f"An erasure in {job.project} is unfinished. {job.cause} Choose Try again under Jobs.")
    return check


def check_predictions() -> Check:
    check = Check("Predictions")
    failed = 0
    failures = Job.objects.filter(kind=PREDICT_SLIDE.name, state=JobState.FAILED)
    for project in Project.objects.filter(pk__in=failures.values("project")).order_by("pk"):
        slides_by_cause = defaultdict[tuple[str, str], list[str]](list)
        for version, slide, job in unresolved_failures(project):
            slides_by_cause[str(version), job.cause.rstrip(".")].append(slide.name)
            failed += 1
        for (model, cause), names in slides_by_cause.items():
            check.problems.append(
                f"{model} of {project} could not predict {listed(names)}: {cause}. "
                "When that is mended, choose Try again on the project's page Jobs."
            )
    check.summary = f"{counted(failed, 'prediction')} failed." if failed else "None has failed."
    return check


def check_device() -> Check:
    """The device that runs networks, as the living workers have found it."""
    workers = living_workers().exclude(device="")
    devices = sorted(set(workers.values_list("name", "device", "device_note")))
    in_use = sorted({device for _, device, _ in devices})
    check = Check("Device", f"Workers run networks on {listed(in_use)}." if in_use else "No worker has run a network.")
    check.problems = [f"Worker {name}: {note}" for name, _, note in devices if note]
    try:
        device_setting()
    except CoverslipError as error:
        check.problems.append(str(error))
    return check


def check_backups() -> Check:
    last = last_backup()
    if not last:
        return Check("Backup", "None has been made.", notes=["Run `coverslip backup DIR`, with DIR on another disk."])
    age = timezone.now() - last.made_at
    if age < -MAX_CLOCK_SKEW:
        note = "The clock has been set back, so its age is unknown. Run `coverslip backup` again."
        return Check("Backup", f"The last was made into {last.folder}.", notes=[note])
    check = Check("Backup", f"The last was made {duration(abs(age.total_seconds()))} ago, into {last.folder}.")
    if age > OLD_BACKUP:
        days = counted(OLD_BACKUP.days, "day")
        check.notes.append(f"That is more than {days} ago. Run `coverslip backup` every night.")
    return check


def check_ledger() -> Check:
    contents = home_ledger().read()
    removals = len(contents.entries) - len(contents.restores)
    check = Check("Ledger", f"It holds {counted(removals, 'removal')}, which a restore would repeat.")
    if contents.damaged:
        check.notes.append(f"{len(contents.damaged)} cannot be read, so after a restore members need confirming.")
    last = last_backup()
    uncopied = count_uncopied(last.folder) if last else 0
    if last and uncopied:
        check.notes.append(f"{uncopied} could not be copied to {last.folder}. Let the server reach that folder.")
    waiting = unconfirmed_people().count()
    if waiting:
        check.notes.append(f"A restore has closed {counted(waiting, 'account')}. Run `coverslip confirm-members`.")
    return check


def check_mail() -> Check:
    return Check("Mail", mail_summary(), mail_problems(), mail_notes())


WITHOUT_DATABASE: tuple[Callable[[], Check], ...] = (check_settings, check_disk, check_broker, check_backups)
WITH_DATABASE: tuple[Callable[[], Check], ...] = (
    check_database,
    check_ledger,
    check_workers,
    check_device,
    check_jobs,
    check_predictions,
    check_mail,
)


def quick_checks() -> list[Check]:
    return [check() for check in (*WITHOUT_DATABASE, *WITH_DATABASE)]
