import io
import json
import logging

import pytest
from django.db import OperationalError, connection
from django.test import Client

from coverslip_site.monitoring.logs import JsonLogFormatter

PATIENT = "Zebedee-Quartz"


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "coverslip")
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(JsonLogFormatter())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (KeyError(PATIENT), 500, "logged the cause"),
        (OperationalError(PATIENT), 503, "cannot reach its database"),
        (OSError(28, "No space left on device", f"{PATIENT}.svs"), 507, "disk is full"),
    ],
)
def test_a_failed_request_says_why_and_is_logged_without_what_it_was_about(
    cast, project, log, monkeypatch, error, status, text
):
    def fail(*arguments, **options):
        raise error

    client = Client(raise_request_exception=False)
    client.force_login(cast.admin)
    monkeypatch.setattr("coverslip.projects.access.get_object_or_404", fail)
    for path in (f"/api/projects/{project.pk}/slides/", f"/projects/{project.pk}/"):
        answer = client.get(path, {"q": PATIENT})
        assert (answer.status_code, text in answer.text) == (status, True)
    traced, request, *_ = map(json.loads, log.getvalue().splitlines())
    assert (traced["errors"][0]["type"].endswith(type(error).__name__), "fail" in traced["errors"][0]["at"][-1]) == (
        True,
        True,
    )
    assert (request["route"], request["status"]) == ("/api/projects/<int:pk>/slides/", status)
    assert PATIENT not in log.getvalue()


def test_neither_a_links_secret_nor_a_librarys_words_reach_the_log(home, log):
    Client().get(f"/join/{PATIENT}/")
    Client().generic(PATIENT, f"/{PATIENT}/")
    logging.getLogger("tifffile").error(f"{PATIENT}.svs has no pages")
    logging.getLogger("py.warnings").warning("%s", f"reader.py:7: UserWarning: {PATIENT} is odd")
    logging.getLogger("gunicorn.error").warning(f"Invalid request from ip=::1: Invalid HTTP request line: ?q={PATIENT}")
    assert (len(log.getvalue().splitlines()), PATIENT.lower() in log.getvalue().lower()) == (5, False)


@pytest.mark.parametrize(("token", "sent", "status"), [("", "", 401), ("a", "ä", 401), ("a", "a", 200)])
def test_metrics_need_their_own_token(home, settings, token, sent, status):
    settings.METRICS_TOKEN = token
    assert Client().get("/metrics", headers={"Authorization": f"Bearer {sent}"}).status_code == status


def test_health_fails_while_the_home_folder_takes_no_file(home):
    assert Client().get("/healthz").json()["status"] == "ok"
    (home / "uploads").rmdir()
    answer = Client().get("/healthz")
    assert (answer.status_code, answer.json()["detail"]) == (503, "The home folder cannot be written.")


def test_health_fails_while_the_database_only_reads(home):
    read_only = {"sqlite": "PRAGMA query_only = {}", "postgresql": "SET default_transaction_read_only = {}"}
    connection.cursor().execute(read_only[connection.vendor].format("on"))
    try:
        answer = Client().get("/healthz")
    finally:
        connection.cursor().execute(read_only[connection.vendor].format("off"))
    assert (answer.status_code, answer.json()["detail"]) == (503, "The database takes no changes.")


def test_a_request_past_the_limit_is_refused_unread(cast, project, signed_in, settings):
    settings.MAX_SLIDE_BYTES = 10
    answer = signed_in(cast.admin).post(f"/api/projects/{project.pk}/slides/", {"mpp": 0.25})
    assert (answer.status_code, "limit" in answer.json()["detail"]) == (413, True)
