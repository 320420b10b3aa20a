"""Commands that run until Ctrl+C."""

import socket
import threading
from contextlib import suppress

import click
from django.conf import settings

from coverslip.accounts.users import DEMO_USERNAME
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Queue
from coverslip.jobs.workers import queues_served_here
from coverslip.wording import listed
from coverslip_ops.doctor.device_probe import require_gpu
from coverslip_site.cli.base import Result, command, finish
from coverslip_site.processes.supervisor import Child, keeping_alive, workers
from coverslip_site.processes.web import listen, serve_on

LOOPBACK = "127.0.0.1"
PORT = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)


@command("serve")
@click.option("--host", default=LOOPBACK, show_default=True)
@PORT
@click.option("--no-workers", is_flag=True, help="Leave all jobs to `coverslip worker`.")
def serve(host: str, port: int, no_workers: bool) -> None:
    """Run the web server and its workers."""
    _run(listen(host, port), [] if no_workers else workers())


@command("demo")
@PORT
def demo(port: int) -> None:
    """Set up a project for each template, with synthetic slides, models and reader studies, then serve them."""
    from coverslip_site.demo.project import build_demo, new_demo_password  # no other command should wait for it

    listener = listen(LOOPBACK, port)
    project = build_demo(finish, lambda text: click.echo(text, err=True))
    _run(listener, workers(), f"  User name: {DEMO_USERNAME}\n  Password:  {new_demo_password(project)}\n")


@command("worker")
@click.option("--queues", default=",".join(Queue.values), show_default=True, help="The work that it takes.")
@click.option("--gpu", is_flag=True, help="Have other workers leave the training of networks to this one.")
@click.option("--check", is_flag=True, help="Start nothing, and fail unless this machine's workers are alive.")
def worker(queues: str, gpu: bool, check: bool) -> Result | None:
    """Run workers alone, for a web server that runs elsewhere."""
    wanted = list(dict.fromkeys(name.strip().lower() for name in queues.split(",")))
    if unknown := [name for name in wanted if name not in Queue.values]:
        raise CoverslipError(f"There is no queue '{unknown[0]}'. Choose from: {', '.join(Queue.values)}.")
    if check:
        if missing := sorted(set(wanted) - queues_served_here()):
            raise CoverslipError(f"No worker is alive on this machine for: {listed(missing)}.")
        return {"summary": "This machine's workers are alive."}
    if gpu and Queue.TRAIN not in wanted:
        raise CoverslipError("--gpu is for a worker that takes the queue 'train'.")
    if gpu:
        require_gpu()
    with suppress(KeyboardInterrupt), keeping_alive(workers(wanted, gpu=gpu)):
        click.echo("Workers are running. Ctrl+C stops them.")
        threading.Event().wait()
    return None


def _run(listener: socket.socket, children: list[Child], how_to_sign_in: str = "") -> None:
    host, port = listener.getsockname()[:2]
    address = settings.PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}"
    with suppress(KeyboardInterrupt), keeping_alive(children):
        click.echo(
            f"\nCoverslip is ready at {address}/\n{how_to_sign_in}Its data is in {settings.HOME}. Ctrl+C stops it."
        )
        serve_on(listener)
