"""Times the audit pages over a synthetic trail, in which one person, one kind and one project are rare.

python -m benchmarks.audit [EVENTS]

It uses SQLite in a temporary folder or, with DATABASE_URL, an empty PostgreSQL database.
"""

import itertools
import os
import sys
import tempfile
import time

from coverslip_site.startup import set_up_django

SLIDES = 7000
FILL = """
WITH RECURSIVE counting(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counting WHERE n < {events})
INSERT INTO audit_event (at, actor_id, project_id, kind, action, subject_type, subject_id, slide_id, case_id, details)
SELECT {at}, CASE WHEN n < 9 THEN 2 ELSE 1 END, CASE WHEN n < 5 THEN 2 ELSE 1 END,
    CASE WHEN n < 3 THEN 'promoted' WHEN n % 5 = 0 THEN 'changed' ELSE 'viewed' END,
    'viewed slide', 'slide', n % {slides} + 1, n % {slides} + 1, n % {slides} + 1, '{{}}'
FROM counting
"""
TIMES = {
    "sqlite": "datetime(1700000000 + 30 * n, 'unixepoch')",
    "postgresql": "to_timestamp(1700000000 + 30 * n)",
}
SEARCHES = [
    "", "before=500", "person=2", "person=2&kind=viewed", "person=1&kind=promoted", "kind=promoted",
    "name=case 77", "name=77.svs&kind=viewed&person=1", "case=77", "since=2023-11-01&until=2023-11-20",
]  # fmt: skip


def fill(events: int) -> None:
    from django.db import connection

    from coverslip.accounts.models import User
    from coverslip.projects.lifecycle import create_project
    from coverslip.projects.models import Case
    from coverslip.slides.models import Slide

    for name in ("busy", "rare"):
        User.objects.create_superuser(name)
    project = create_project(name="Busy", template="nail-histology", by=None)
    create_project(name="Rare", template="nail-histology", by=None)
    cases = Case.objects.bulk_create(Case(project=project, name=f"case {n}", key=f"case {n}") for n in range(SLIDES))
    size = {"width": 1, "height": 1, "bounds": []}
    slides = []
    for number, case in enumerate(cases):
        slides.append(Slide(project=project, case=case, name=f"{number}.svs", sha256=str(number), **size))
    Slide.objects.bulk_create(slides)
    with connection.cursor() as cursor:
        cursor.execute(FILL.format(events=events, slides=SLIDES, at=TIMES[connection.vendor]))
        if connection.vendor == "postgresql":  # as its autovacuum would
            cursor.execute("ANALYZE")


def main(events: int) -> None:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from coverslip.accounts.models import User

    fill(events)
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username="busy"))
    client.get("/audit/")
    for page, search in itertools.product(("/projects/1/", "/projects/2/", "/"), SEARCHES):
        url = f"{page}audit/?{search}"
        started = time.perf_counter()
        with CaptureQueriesContext(connection) as queries:
            status = client.get(url).status_code
        milliseconds = 1000 * (time.perf_counter() - started)
        print(f"{milliseconds:6.0f} ms {len(queries):3} queries  {status} {url}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["COVERSLIP_HOME"] = home
        set_up_django()
        from coverslip_ops.backup.schema import migrate

        migrate()
        main(int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
