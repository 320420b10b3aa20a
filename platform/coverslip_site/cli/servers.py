"""Commands that run until Ctrl+C."""

import threading
from contextlib import suppress
from typing import Any

import click
from django.conf import settings

from coverslip.accounts.users import DEMO_USERNAME
from coverslip_site.cli.base import command, finish
from coverslip_site.serving import listen, workers

LOOPBACK = "127.0.0.1"
PORT = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)


@command("serve")
@click.option("--host", default=LOOPBACK, show_default=True)
@PORT
def serve(host: str, port: int) -> None:
    """Run the web server and its workers."""
    _run(listen(host, port))


@command("demo")
@PORT
def demo(port: int) -> None:
    """Set up a project for each template, with synthetic slides, models and reader studies, then serve them."""
    from coverslip_site.demo.project import build_demo, new_demo_password  # brings SciPy, which is slow to load

    server = listen(LOOPBACK, port)
    project = build_demo(finish, lambda text: click.echo(text, err=True))
    _run(server, f"  User name: {DEMO_USERNAME}\n  Password:  {new_demo_password(project)}\n")


@command("worker")
def worker() -> None:
    """Run workers alone, for a web server that runs elsewhere."""
    with suppress(KeyboardInterrupt), workers():
        click.echo("Workers are running. Ctrl+C stops them.")
        threading.Event().wait()


def _run(server: Any, how_to_sign_in: str = "") -> None:
    host, port = server.effective_host, server.effective_port
    address = settings.PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}"
    with suppress(KeyboardInterrupt), workers():
        click.echo(
            f"\nCoverslip is ready at {address}/\n{how_to_sign_in}Its data is in {settings.HOME}. Ctrl+C stops it."
        )
        server.run()
