"""Hosts in network namespaces of their own, whose links can be cut and delayed. It needs root.

The hosts are joined by a bridge in one more namespace. Nothing is added to the machine's own, and no route leads out.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.rig.services import eventually

PROGRAMS = ("ip", "nft", "unshare", "vde_switch", "wirefilter")
CLONE_NEWNET = 0x40000000
DELAY_MS = 40
JITTER_MS = 20


def can_make_networks() -> bool:
    return all(map(shutil.which, PROGRAMS)) and not subprocess.run(["unshare", "--net", "true"]).returncode


def _enter_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@dataclass(frozen=True)
class Host:
    name: str
    namespace: str
    address: str = ""

    @property
    def launcher(self) -> list[str]:
        """Put before a command to run it on this host, and under its host name."""
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', self.name]
        return ["ip", "netns", "exec", self.namespace, *named]

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Within the block this thread is on the host, and so are the threads and processes that it starts."""
        with Path("/proc/thread-self/ns/net").open() as before, Path("/run/netns", self.namespace).open() as inside:
            _enter_namespace(inside.fileno())
            try:
                yield
            finally:
                _enter_namespace(before.fileno())

    def ip(self, *commands: str) -> None:
        subprocess.run(["ip", "-n", self.namespace, "-batch", "-"], input="\n".join(commands), text=True, check=True)


@dataclass
class Cut:
    dropped_packets: int = 0  # known once the cut has healed


class Network:
    def __init__(self, names: Sequence[str], cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._prefix = f"coverslip-{uuid.uuid4().hex[:8]}"
        self._switch = self._add_namespace("switch")
        self._switch.ip("link add fast up type bridge", "link add slow up type bridge")
        self.hosts = {name: self._add_host(name, f"10.77.0.{number}") for number, name in enumerate(names, 1)}
        self._join_bridges_with_delay()

    @contextmanager
    def cut(self, directions: Iterable[tuple[str, str]]) -> Iterator[Cut]:
        """Within the block, packets from the first host of each pair to the second vanish without an error."""
        table = f"bridge cut_{uuid.uuid4().hex}"
        pairs = ", ".join(f"{self.hosts[sender].address} . {self.hosts[to].address}" for sender, to in directions)
        rule = f"ip saddr . ip daddr {{ {pairs} }} counter drop"
        self._nft(f"table {table} {{\n chain cut {{\n type filter hook forward priority 0\n {rule}\n }}\n }}\n")
        cut = Cut()
        try:
            yield cut
        finally:
            listing = self._nft(f"list table {table}\n")
            self._nft(f"delete table {table}\n")
            cut.dropped_packets = int(listing.partition("counter packets")[2].split()[0])

    @contextmanager
    def delayed(self, name: str) -> Iterator[None]:
        """Within the block, the host's packets take `DELAY_MS` longer each way."""
        self._switch.ip(f"link set to-{name} master slow")
        try:
            yield
        finally:
            self._switch.ip(f"link set to-{name} master fast")

    def _add_namespace(self, name: str, address: str = "") -> Host:
        host = Host(name, f"{self._prefix}-{name}", address)
        subprocess.run(["ip", "netns", "add", host.namespace], check=True)
        self._cleanup.callback(subprocess.run, ["ip", "netns", "delete", host.namespace], check=True)
        return host

    def _add_host(self, name: str, address: str) -> Host:
        host = self._add_namespace(name, address)
        self._switch.ip(
            f"link add to-{name} type veth peer name eth0 netns {host.namespace}", f"link set to-{name} master fast up"
        )
        host.ip("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up")
        return host

    def _join_bridges_with_delay(self) -> None:
        """wirefilter does what netem would, which some kernels lack."""
        for bridge in ("fast", "slow"):
            self._switch.ip(
                f"tuntap add tap-{bridge} mode tap",
                f"link set tap-{bridge} master {bridge} up",
                f"link set tap-{bridge} type bridge_slave learning off",  # or it would remember a host that has moved
            )
        sockets = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / "vde"
        self._keep_running("vde_switch", "--hub", "--tap", "tap-slow", "--sock", str(sockets))
        eventually((sockets / "ctl").exists)
        self._keep_running("wirefilter", "-v", f"{sockets}:tap://tap-fast", "-d", f"{DELAY_MS}+{JITTER_MS}")

    def _keep_running(self, *command: str) -> None:
        process = subprocess.Popen([*self._switch.launcher, *command], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)

    def _nft(self, script: str) -> str:
        command = [*self._switch.launcher, "nft", "-f", "-"]
        return subprocess.run(command, input=script, text=True, check=True, stdout=subprocess.PIPE).stdout


@contextmanager
def network_of(names: Sequence[str]) -> Iterator[Network]:
    with ExitStack() as cleanup:
        yield Network(names, cleanup)
