from coverslip.jobs.models import Job
from coverslip_ops.doctor.checks import check_jobs
from coverslip_ops.erasure.eraser import MAX_ATTEMPTS, resume_erasures
from coverslip_ops.erasure.jobs import ERASE


def test_an_erasure_that_keeps_failing_waits_for_a_person(project):
    failed = {"project": project, "kind": ERASE.name, "state": "failed", "cause": "The disk is read-only."}
    for attempt in (MAX_ATTEMPTS - 1, MAX_ATTEMPTS):
        Job.objects.create(attempt=attempt, **failed)
    resume_erasures()
    assert list(Job.objects.order_by("attempt").values_list("state", flat=True)) == ["queued", "failed"]
    (problem,) = check_jobs().problems
    assert problem.startswith("An erasure in Nails is unfinished. The disk is read-only.")
