import socket

import pytest

from training.assist import resources
from training.assist.server import AssistantServer
from training.assist.service import LOOPBACK


@pytest.fixture
def assistant(home, settings):
    """The assistant's own server, on a thread of the test's process."""
    for memory in resources._memories:  # unlike a real database, that of the tests gives out its ids again
        memory.clear()
    with AssistantServer(socket.create_server((LOOPBACK, 0))) as server:
        settings.ASSISTANT_PORT = server.server_address[1]
        server.start()
        yield server
        server.shutdown()
