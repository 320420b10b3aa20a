"""Coverslip's own server and workers, with an annotator signed in and one more view: bare Deep Zoom tiles."""

import io
import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from openslide import OpenSlide
from openslide.deepzoom import DeepZoomGenerator

from benchmarks.harness import environment_for
from coverslip_site.startup import set_up_django


@dataclass(frozen=True)
class Site:
    pid: int
    port: int
    session: str


@contextmanager
def serving(home: Path) -> Iterator[Site]:
    command = [sys.executable, "-m", "benchmarks.served"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment_for(home)) as process:
        assert process.stdout
        try:
            yield Site(process.pid, **json.loads(process.stdout.readline()))
        finally:
            process.send_signal(signal.SIGINT)


@cache
def deep_zoom(pk: int, tile_px: int) -> DeepZoomGenerator:
    """On the same grid as Coverslip's tiles and without overlap, which is the fastest that it gets."""
    from coverslip.slides.models import Slide

    return DeepZoomGenerator(OpenSlide(Slide.objects.get(pk=pk).path), tile_px, overlap=0)


def bare_tile(request: HttpRequest, pk: int, tile_px: int, level: int, column: int, row: int) -> HttpResponse:
    """No session, no permission, no colour management, and Pillow's default quality of 75."""
    generator = deep_zoom(pk, tile_px)
    tile = generator.get_tile(generator.level_count - 1 - level, (column, row))
    encoded = io.BytesIO()
    tile.save(encoded, "JPEG")
    return HttpResponse(encoded.getvalue(), "image/jpeg")


def sign_in() -> str:
    """The session of an admin of every project. A site admin would be spared the check of her membership."""
    from django.test import Client

    from coverslip.accounts.models import User
    from coverslip.projects.models import Project, Role

    user, _ = User.objects.get_or_create(username="benchmark")
    for project in Project.objects.all():
        project.memberships.get_or_create(user=user, role=Role.ADMIN)
    client = Client()
    client.force_login(user)
    return client.cookies["sessionid"].value


def main() -> None:
    set_up_django()
    from coverslip_ops.backup.schema import migrate

    migrate()
    from django.contrib.auth.decorators import login_not_required
    from django.urls import path

    from coverslip_site.processes.supervisor import interrupt_on_signals, supervise, worker_processes
    from coverslip_site.processes.web import create_waitress_server, listen
    from coverslip_site.urls import urlpatterns

    route = "bare/<int:pk>/<int:tile_px>/<int:level>/<int:column>/<int:row>/"
    urlpatterns.insert(0, path(route, login_not_required(bare_tile)))
    interrupt_on_signals()
    server = create_waitress_server(listen("127.0.0.1", 0))
    with suppress(KeyboardInterrupt), supervise(worker_processes()):
        print(json.dumps({"port": int(server.effective_port), "session": sign_in()}), flush=True)
        server.run()


if __name__ == "__main__":
    main()
