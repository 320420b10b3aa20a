"""What a signed-in person's browser sends."""

import http.client
import json
import threading
import time
from typing import Any

import numpy as np

LOOPBACK = "127.0.0.1"
CSRF = "x" * 32  # Django only asks that cookie and header agree
FINAL_STATUSES = range(200, 500)  # the request was accepted or refused, so it is not sent again


class Browser:
    """Each thread keeps a connection of its own open."""

    def __init__(self, port: int, session: str, address: str = LOOPBACK) -> None:
        self.port = port
        self.address = address
        self._local = threading.local()
        self._headers = {"Cookie": f"sessionid={session}; csrftoken={CSRF}", "X-CSRFToken": CSRF}
        if address != LOOPBACK:  # such a server expects what a TLS proxy would pass on
            self._headers |= {"X-Forwarded-Proto": "https", "Origin": f"https://{address}"}

    def send(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """The status and content of the response. The status is 0 if no whole response came."""
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(self.address, self.port, timeout=30)
        connection = self._local.connection
        headers = dict(self._headers)
        payload = None
        if body is not None:
            headers["Content-Type"] = "application/json"
            payload = json.dumps(body)
        try:
            connection.request(method, f"/api/{path}", payload, headers)
            response = connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            return 0, None
        if "json" in response.getheader("Content-Type", ""):
            return response.status, json.loads(content)
        return response.status, content

    def insist(self, method: str, path: str, body: object = None, seconds: float = 180) -> tuple[int, Any]:
        """Repeat a request, as the outbox does, until the server has accepted or refused it."""
        deadline = time.monotonic() + seconds
        while True:
            status, content = self.send(method, path, body)
            if status in FINAL_STATUSES or time.monotonic() >= deadline:
                return status, content
            time.sleep(0.3)


def outline(x: float, y: float, radius: float, vertices: int = 200) -> dict[str, Any]:
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    ring = complex(x, y) + radius * (1 + 0.2 * np.sin(7 * angles)) * np.exp(1j * angles)
    points = np.column_stack([ring.real, ring.imag]).round(2).tolist()
    return {"type": "Polygon", "coordinates": [[*points, points[0]]]}
