"""The way from the web process to the assistant and back."""

import socket
import threading
from http.client import HTTPConnection

import pytest

from coverslip.errors import CoverslipError, InstallationFault
from training.assist import server, service
from training.assist.service import LOOPBACK, AssistantBusy, AssistantUnavailable, Service

FAULTS = {"refuse": CoverslipError("No."), "lack": InstallationFault("No weights."), "crash": KeyError("a name")}


def shout(text):
    if text in FAULTS:
        raise FAULTS[text]
    return text.upper()


@pytest.fixture
def shouting(monkeypatch):
    shouting = Service("shout", "builtins:shout", str, str)
    monkeypatch.setattr("builtins.shout", shout, raising=False)
    monkeypatch.setitem(server.SERVICES, shouting.name, shouting)
    return shouting


@pytest.mark.parametrize(
    ("question", "error", "message"),
    [
        ("refuse", CoverslipError, "No."),
        ("lack", AssistantUnavailable, "No weights."),
        ("crash", AssistantUnavailable, server.FAILED),
    ],
)
def test_a_failure_comes_back_with_its_reason_and_the_next_question_is_answered(
    assistant, shouting, question, error, message
):
    with pytest.raises(error) as raised:
        shouting.ask(question)
    assert str(raised.value) == message
    assert shouting.ask("hypha") == "HYPHA"


def test_another_program_on_the_machine_gets_no_answer(assistant, shouting):
    connection = HTTPConnection(*assistant.server_address)
    connection.request("POST", "/shout", b'"hypha"', {"Authorization": "a guess"})
    assert connection.getresponse().status == 403
    connection.close()


def test_without_an_assistant_it_says_so(shouting):
    with pytest.raises(AssistantUnavailable, match="switched off"):
        shouting.ask("hypha")


def test_an_assistant_that_hangs_holds_no_thread_for_ever(shouting, settings, monkeypatch):
    monkeypatch.setattr(service, "TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(service, "_waiting", threading.BoundedSemaphore(1))
    with socket.create_server((LOOPBACK, 0)) as silent:
        settings.ASSISTANT_PORT = silent.getsockname()[1]
        for _ in range(2):
            with pytest.raises(AssistantBusy, match="does not answer"):
                shouting.ask("hypha")
        with service._waiting, pytest.raises(AssistantBusy, match="is busy"):
            shouting.ask("hypha")
