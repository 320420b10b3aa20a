import time
from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.conf import settings
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.claiming import Lease, claim
from coverslip.jobs.interruptions import Stopped
from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Job, Queue, Worker
from coverslip.jobs.queue import cancel, claimable_jobs, retry, submit
from coverslip.jobs.recovery import recover_stale_jobs
from coverslip.jobs.runner import Piece, Run
from coverslip.jobs.waiting import wait_for
from coverslip.jobs.workers import WorkerLoop
from coverslip.storage.files import remove_file, remove_folder, write_json
from tests.support.helpers import at_once, work

STEPS = JobKind("test-steps", Queue.SHORT, f"{__name__}:run_steps")


def run_steps(run, arguments):
    for step in arguments["steps"]:
        match step:
            case "refuse":
                raise CoverslipError("The file is upside down.")
            case "crash" if run.job.attempt == 1:
                raise ZeroDivisionError
            case "lose the database" | "keep losing the database" if run.job.attempt == 1 or "keep" in step:
                with Batch(run, 1).item("good.svs"):
                    raise OperationalError("the server closed the connection")
            case "fill the disk":
                with Batch(run, 1).item("good.svs"):
                    raise CoverslipError("it cannot be converted") from OSError(28, "No space left on device")
            case "fill the memory":
                with Batch(run, 1).item("good.svs"):
                    raise MemoryError
            case "make urgent work":
                submit(STEPS, project=run.job.project, title="Urgent", arguments={"steps": []}, priority=1)
            case "be cancelled":
                cancel(job=run.job, by=None)
            case "stall" | "miss a jump of the clock":  # for just as long as it takes to lose the job
                offset = -settings.JOB_STALE_SECONDS if step == "stall" else 3600
                with patch("coverslip.jobs.claiming.time.time", return_value=time.time() + offset):
                    run.report(0)
                lose_heartbeat()
            case "remove a file":
                remove_file(run.job.folder / "result.json")
            case "remove a folder":
                remove_folder(run.job.folder)
            case "write":
                write_json(run.job.folder / "result.json", {})
            case "give way":
                run.postpone_for_urgent_jobs()
            case "report":
                run.report(0.5, "Half way")
            case "share out":
                pieces = enumerate(arguments["pieces"])
                run.run_pieces(STEPS, [Piece(f"Piece {at}", {"steps": [each]}, 0.4) for at, each in pieces])
    return {"finished": True}


@pytest.fixture
def ask(project):
    return lambda *what, **options: submit(STEPS, project=project, title="Steps", arguments={"steps": what}, **options)


def state_of(job):
    job.refresh_from_db()
    return job.state


def lose_heartbeat():
    Job.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=5))
    recover_stale_jobs()


def test_a_command_runs_its_own_job_when_no_worker_is_alive(ask):
    assert wait_for(ask("report")).result == {"finished": True}


def test_a_refusal_reaches_the_person_as_it_was_written(ask):
    with pytest.raises(CoverslipError, match=r"^The file is upside down\.$"):
        wait_for(ask("refuse"))


def test_a_failed_job_can_be_tried_again(ask):
    job = ask("crash")
    work()
    assert (state_of(job), "ZeroDivisionError" in job.cause) == ("failed", True)
    retry(job=job, by=None)
    work()
    assert (state_of(job), job.cause) == ("done", "")
    with pytest.raises(CoverslipError, match="Only a job that failed"):
        retry(job=job, by=None)


def test_a_running_job_stops_at_its_next_report_and_takes_its_children_along(ask):
    job = ask("be cancelled", "report")
    child = ask(parent=job)
    work()
    assert (state_of(job), job.result, state_of(child)) == ("cancelled", {}, "cancelled")


def test_of_many_workers_exactly_one_gets_a_job(ask):
    ask()
    claims = at_once(*[lambda: claim(Job.objects.all())] * 8)
    assert sorted(type(each).__name__ for each in claims) == ["Job"] + ["NoneType"] * 7


def test_requests_for_the_same_work_merge_and_keep_the_highest_priority(ask):
    jobs = at_once(*[lambda priority=priority: ask(merge_key="same", priority=priority) for priority in range(6)])
    assert {job.pk for job in jobs} == {Job.objects.get().pk}
    assert Job.objects.get().priority == 5


def test_a_dead_workers_job_is_restarted_once(ask):
    job = ask()
    for expected in ("queued", "failed"):
        claim(Job.objects.all())
        lose_heartbeat()
        assert state_of(job) == expected
    assert "died twice" in job.cause


def test_a_worker_that_wakes_after_its_replacement_writes_nothing(ask):
    job = ask()
    stalled = Run(claim(Job.objects.all()))
    lose_heartbeat()
    claim(Job.objects.all())
    with pytest.raises(Stopped), stalled.fenced():
        pass
    stalled.execute()
    assert (state_of(job), job.attempt) == ("running", 2)


@pytest.mark.parametrize(
    ("what", "written"),
    [
        (["write"], True),
        (["stall", "write"], False),
        (["miss a jump of the clock", "write"], False),
        (["write", "remove a file"], False),
        (["write", "remove a folder"], False),
        (["write", "stall", "remove a file"], True),
        (["write", "stall", "remove a folder"], True),
    ],
)
def test_a_worker_that_wakes_just_too_late_changes_no_file(ask, what, written):
    job = ask(*what)
    Run(claim(Job.objects.all())).execute()
    assert (job.folder / "result.json").exists() == written


@pytest.mark.parametrize(
    ("step", "state", "cause"),
    [
        ("lose the database", "done", ""),
        ("keep losing the database", "failed", "the server closed the connection"),
        ("fill the disk", "failed", "The server's disk is full."),
        ("fill the memory", "failed", "ran out of memory"),
    ],
)
def test_a_fault_of_the_installation_is_not_blamed_on_a_file_or_a_worker(ask, step, state, cause):
    job = ask(step)
    work()
    assert (state_of(job), cause in job.cause, job.crashes, job.attempt > 1) == (state, True, 0, "database" in step)


@pytest.mark.parametrize("minutes", [-5, 5], ids=["outage", "clock set back"])
def test_when_all_heartbeats_look_lost_living_workers_get_time_to_renew_theirs(ask, minutes):
    job = ask()
    worker = WorkerLoop([Queue.SHORT])
    claim(Job.objects.all())
    for _ in range(3):
        worker.send_heartbeat()
    Job.objects.update(heartbeat_at=timezone.now() + timedelta(minutes=minutes))
    Worker.objects.update(seen_at=timezone.now() + timedelta(minutes=minutes))
    states = []
    for _ in range(3):
        worker.send_heartbeat()
        states.append(state_of(job))
    assert states == ["running", "running", "queued"]


def test_a_command_does_not_wait_for_a_worker_from_before_the_clock_was_set_back(ask):
    job = ask()
    claim(Job.objects.all())
    tomorrow = timezone.now() + timedelta(days=1)
    Job.objects.update(heartbeat_at=tomorrow)
    Worker.objects.create(name="gone", queue=Queue.SHORT, seen_at=tomorrow)
    looks = iter(range(10))
    assert wait_for(job, lambda job: next(looks)).result == {"finished": True}


def test_a_heartbeat_that_was_rolled_back_does_not_renew_the_lease(ask):
    ask()
    lease = Lease(claim(Job.objects.all()))
    with suppress(ZeroDivisionError), transaction.atomic():
        lease.renew_or_stop()
        raise ZeroDivisionError
    lose_heartbeat()
    with pytest.raises(Stopped):
        lease.require_ownership()


def test_inputs_are_deleted_even_if_the_answer_to_a_jobs_last_update_is_lost(ask):
    job = ask()
    run = Run(claim(Job.objects.all()))
    deleted = []
    run.when_done(lambda: deleted.append(True))
    lost = []

    def lose_the_answer(execute, sql, params, *rest):
        result = execute(sql, params, *rest)
        if sql.startswith("UPDATE") and "done" in params:
            lost.append(sql)
            raise OperationalError("connection timed out")
        return result

    with connection.execute_wrapper(lose_the_answer):
        run.execute()
    assert (state_of(job), len(lost), deleted) == ("done", 1, [True])


def test_a_job_that_wants_a_gpu_is_left_to_such_a_worker_only_while_one_is_alive(ask, monkeypatch):
    monkeypatch.setattr("coverslip.devices._in_use", None)  # an earlier test may have run a network in this process
    network, forest = ask(wants_gpu=True), ask()
    assert set(claimable_jobs([Queue.SHORT])) == {network, forest}
    WorkerLoop([Queue.TRAIN], gpu=True).send_heartbeat()
    assert (set(claimable_jobs([Queue.SHORT])), set(claimable_jobs([Queue.SHORT], gpu=True))) == (
        {forest},
        {network, forest},
    )
    Worker.objects.update(seen_at=timezone.now() - timedelta(minutes=5))
    assert set(claimable_jobs([Queue.SHORT])) == {network, forest}


def test_long_work_steps_back_for_urgent_work(ask):
    slow = ask("give way")
    run = Run(claim(Job.objects.all()), Job.objects.all())
    urgent = ask(priority=1)
    run.execute()
    assert state_of(slow) == "queued"
    assert claim(Job.objects.all()) == urgent


def test_a_job_ends_even_if_each_attempt_makes_more_urgent_work(ask, monkeypatch):
    monkeypatch.setattr("coverslip.jobs.runner.MAX_POSTPONEMENTS", 3)
    job = ask("make urgent work", "give way")
    for _ in range(20):
        if claimed := claim(Job.objects.all()):
            Run(claimed, Job.objects.all()).execute()
    assert (state_of(job), job.attempt) == ("done", 4)


def test_of_equal_children_that_failed_only_the_last_is_tried_again(ask):
    job = ask()
    for _ in range(3):
        last = ask("refuse", parent=job, merge_key="same")
        work()
    retry(job=job, by=None)
    assert list(Job.objects.filter(state="queued")) == [last]


@pytest.fixture
def share(project):
    def shared_out(*pieces):
        job = submit(STEPS, project=project, title="Whole", arguments={"steps": ["share out"], "pieces": pieces})
        Run(claim(Job.objects.all())).execute()
        return job

    return shared_out


def test_a_parent_holds_no_worker_and_goes_on_after_its_last_piece(share):
    job = share("report", "report")
    first, second, nothing = (claim(Job.objects.all()) for _ in range(3))
    assert (first.title, second.title, nothing) == ("Piece 0", "Piece 1", None)
    Run(first).execute()
    assert (state_of(job), job.progress, job.message) == ("running", pytest.approx(0.2), "Half way")
    assert claim(Job.objects.all()) is None
    Run(second).execute()
    work()
    assert (state_of(job), job.result, job.pieces.count()) == ("done", {"finished": True}, 2)


def test_a_command_runs_the_pieces_too_and_repeats_only_the_one_whose_worker_died(share, settings):
    job = share("report", "report")
    Run(claim(Job.objects.all())).execute()
    lost = claim(Job.objects.all())
    Job.objects.filter(pk=lost.pk).update(heartbeat_at=timezone.now() - timedelta(minutes=5))
    assert wait_for(job).crashes == 0
    assert dict(job.pieces.values_list("title", "attempt")) == {"Piece 0": 1, "Piece 1": 2}


def test_a_failed_piece_ends_the_whole_with_its_cause_and_a_retry_finishes_it(share):
    job = share("report", "crash", "report")
    work()
    assert (state_of(job), "ZeroDivisionError" in job.cause) == ("failed", True)
    assert list(job.pieces.order_by("id").values_list("state", flat=True)) == ["done", "failed", "cancelled"]
    retry(job=job, by=None)
    work()
    assert state_of(job) == "done"


@pytest.mark.parametrize("whole", [True, False])
def test_cancelling_a_waiting_parent_or_one_of_its_pieces_ends_all(share, whole):
    job = share("report", "report")
    cancel(job=job if whole else job.pieces.first(), by=None)
    assert set(Job.objects.values_list("state", flat=True)) == {"cancelled"}
