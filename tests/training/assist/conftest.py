import socket

import pytest

from training.assist.server import AssistantServer
from training.assist.service import LOOPBACK


@pytest.fixture
def assistant(home, settings):
    """The assistant's own server, on a thread of the test's process."""
    with AssistantServer(socket.create_server((LOOPBACK, 0))) as server:
        settings.ASSISTANT_PORT = server.server_address[1]
        server.start()
        yield server
        server.shutdown()
