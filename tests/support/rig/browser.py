"""What a signed-in person's browser sends."""

import http.client
import json
import threading
import time
from typing import Any

import numpy as np

CSRF = "x" * 32  # Django only asks that cookie and header agree


class Browser:
    """Each thread keeps a connection of its own open."""

    def __init__(self, port: int, session: str) -> None:
        self.port, self._own = port, threading.local()
        self._headers = {"Cookie": f"sessionid={session}; csrftoken={CSRF}", "X-CSRFToken": CSRF}

    def send(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """The status is 0 where no whole answer came."""
        if not hasattr(self._own, "connection"):
            self._own.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        headers = self._headers | ({} if body is None else {"Content-Type": "application/json"})
        try:
            self._own.connection.request(method, f"/api/{path}", None if body is None else json.dumps(body), headers)
            answer = self._own.connection.getresponse()
            content = answer.read()
        except (OSError, http.client.HTTPException):
            self._own.connection.close()
            return 0, None
        return answer.status, json.loads(content) if "json" in answer.getheader("Content-Type", "") else content

    def insist(self, method: str, path: str, body: object = None, seconds: float = 180) -> tuple[int, Any]:
        """As the outbox does: the same request again, until the server has taken or refused it."""
        deadline = time.monotonic() + seconds
        while (answer := self.send(method, path, body))[0] not in range(200, 500) and time.monotonic() < deadline:
            time.sleep(0.3)
        return answer


def outline(x: float, y: float, radius: float, vertices: int = 200) -> dict[str, Any]:
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    ring = complex(x, y) + radius * (1 + 0.2 * np.sin(7 * angles)) * np.exp(1j * angles)
    points = np.column_stack([ring.real, ring.imag]).round(2).tolist()
    return {"type": "Polygon", "coordinates": [[*points, points[0]]]}
