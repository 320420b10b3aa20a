"""An installation on several hosts, which share one home folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tests.support.rig.network import Network, network_of
from tests.support.rig.services import Postgres, Redis, Service, eventually
from tests.support.rig.site import Process, Site
from tests.support.rig.witness import Witness

WORKERS = ("worker-1", "worker-2")
SERVERS = ("web", *WORKERS, "postgres", "redis")
HOSTS = (*SERVERS, "browsers")
STALE_SECONDS = 10  # in place of 30, which also shortens the limits for a silent connection
WEB_PROCESSES = 2


@dataclass(frozen=True)
class Cluster:
    site: Site
    network: Network
    witness: Witness
    servers: dict[str, Process | Service]
    seeded: dict[str, Any]

    def leaves(self, host: str) -> list[psutil.Process]:
        """The processes that do the work on the web host or a worker's: gunicorn's forks, or the workers."""
        root = self.servers[host].process.pid
        try:
            family = psutil.Process(root).children(recursive=host == "web")
            living = [process for process in family if process.status() != psutil.STATUS_ZOMBIE]
            return [process for process in living if host != "web" or process.ppid() != root]
        except psutil.NoSuchProcess:
            return []

    def is_up(self, host: str) -> bool:
        """A command that could not reach the database as it began is started again, as a service manager would."""
        server = self.servers[host]
        if server.process.poll() is not None:
            server.start()
        return isinstance(server, Service) or len(self.leaves(host)) >= 2

    def wait_until_ready(self) -> None:
        eventually(lambda: all([self.is_up(host) for host in SERVERS]), 300)  # noqa: C419 - each may need a start
        alive = f"SELECT DISTINCT name FROM jobs_worker WHERE seen_at > now() - interval '{STALE_SECONDS} seconds'"
        names = {f"{host}:{process.pid}" for host in WORKERS for process in self.leaves(host)}
        eventually(lambda: names <= {name for (name,) in self.site.rows(alive)}, 300)


@contextmanager
def cluster_in(folder: Path, *, people: int, slides: int, repeats: int = 1, **environment: str) -> Iterator[Cluster]:
    """Within the block this thread is on the host `browsers`, from where only the other hosts can be reached."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as running:
        network = running.enter_context(network_of(HOSTS))
        hosts = network.hosts
        running.enter_context(hosts["browsers"].entered())
        postgres = running.enter_context(Postgres("track_commit_timestamp=on", host=hosts["postgres"]))
        redis = running.enter_context(Redis(host=hosts["redis"]))
        environment |= {
            "DATABASE_URL": postgres.url(),
            "BROKER_URL": redis.url(),
            "COVERSLIP_URL": f"https://{hosts['web'].address}",
            "COVERSLIP_JOB_STALE_SECONDS": str(STALE_SECONDS),
            "COVERSLIP_WEB_PROCESSES": str(WEB_PROCESSES),
        }
        site = Site(folder, None, **environment)
        site.address = hosts["web"].address
        running.callback(site.kill_all)
        seeded = site.seed(people=people, slides=slides, repeats=repeats)
        witness = Witness(site)
        witness.install_triggers()
        servers: dict[str, Process | Service] = {"postgres": postgres, "redis": redis}
        serve = ("serve", "--no-workers", "--host", site.address, "--port", site.port)
        servers["web"] = site.start(*serve, before=hosts["web"].launcher)
        for name in WORKERS:
            servers[name] = site.start("worker", before=hosts[name].launcher, **witness.worker_environment)
        cluster = Cluster(site, network, witness, servers, seeded)
        cluster.wait_until_ready()
        yield cluster
