"""Commands that run the web server, the demo and workers until Ctrl+C."""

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
from coverslip_ops.backup.schema import migrate
from coverslip_ops.doctor.device_probe import require_gpu
from coverslip_site.cli.base import Result, command, wait_for_result
from coverslip_site.demo import location
from coverslip_site.processes.supervisor import ChildProcess, supervise, worker_processes
from coverslip_site.processes.web import listen, serve_on

LOOPBACK = "127.0.0.1"
PORT = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)


@command("serve")
@click.option("--host", default=LOOPBACK, show_default=True)
@PORT
@click.option("--no-workers", is_flag=True, help="Leave all jobs to `coverslip worker`.")
def serve(host: str, port: int, no_workers: bool) -> None:
    """Run the web server and its workers."""
    listener = listen(host, port)
    children = [] if no_workers else worker_processes()
    _serve_until_interrupted(listener, children)


@command("demo", migrates=False)
@PORT
def demo(port: int) -> None:
    """Set up a project for each template, with synthetic slides, models and reader studies, then serve them.

    The demo has a home folder of its own, unless COVERSLIP_HOME names an empty one or an earlier demo's.
    """
    from coverslip_site.demo.builder import (
        build_demo,
        new_demo_password,  # no other command should wait for it
    )

    if not location.may_run_here():
        location.restart_in_own_folder()
    migrate()
    listener = listen(LOOPBACK, port)
    project = build_demo(wait_for_result, lambda text: click.echo(text, err=True))
    how_to_sign_in = f"  User name: {DEMO_USERNAME}\n  Password:  {new_demo_password(project)}\n"
    _serve_until_interrupted(listener, worker_processes(), how_to_sign_in)


@command("worker")
@click.option("--queues", default=",".join(Queue.values), show_default=True, help="The work that it takes.")
@click.option("--gpu", is_flag=True, help="Have other workers leave the training of networks to this one.")
@click.option("--check", is_flag=True, help="Start nothing, and fail unless this machine's workers are alive.")
def worker(queues: str, gpu: bool, check: bool) -> Result | None:
    """Run workers alone, for a web server that runs elsewhere."""
    wanted = _parse_queues(queues)
    if check:
        return _check_workers(wanted)
    if gpu and Queue.TRAIN not in wanted:
        raise CoverslipError("--gpu is for a worker that takes the queue 'train'.")
    if gpu:
        require_gpu()
    with suppress(KeyboardInterrupt), supervise(worker_processes(wanted, gpu=gpu)):
        click.echo("Workers are running. Ctrl+C stops them.")
        threading.Event().wait()
    return None


def _parse_queues(text: str) -> list[str]:
    queues = []
    for entry in text.split(","):
        name = entry.strip().lower()
        if name not in Queue.values:
            raise CoverslipError(f"There is no queue '{name}'. Choose from: {', '.join(Queue.values)}.")
        if name not in queues:
            queues.append(name)
    return queues


def _check_workers(queues: list[str]) -> Result:
    missing = sorted(set(queues) - queues_served_here())
    if missing:
        raise CoverslipError(f"No worker is alive on this machine for: {listed(missing)}.")
    return {"summary": "This machine's workers are alive."}


def _serve_until_interrupted(listener: socket.socket, children: list[ChildProcess], how_to_sign_in: str = "") -> None:
    host, port = listener.getsockname()[:2]
    if ":" in host:  # IPv6
        host = f"[{host}]"
    listening = f"http://{host}:{port}"
    address = settings.PUBLIC_URL or listening
    proxied = "" if address == listening else f"It listens at {listening}/\n"
    with suppress(KeyboardInterrupt), supervise(children):
        click.echo(
            f"\nCoverslip is ready at {address}/\n{proxied}{how_to_sign_in}"
            f"Its data is in {settings.HOME}. Ctrl+C stops it."
        )
        serve_on(listener)
