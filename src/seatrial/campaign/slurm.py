"""What Slurm says of its nodes, and what to ask it for."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from seatrial.campaign.config import Node
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.campaign.routes import Route, slurm_command, srun

_OUT_OF_SERVICE = ("down", "drain", "fail", "inval", "future")


@dataclass(frozen=True)
class Listing:
    """What sinfo says of a node."""

    partitions: list[str]
    """The default one first."""
    state: str
    gpus: dict[str, int]
    """By type, as 'gpu:a100', or all as 'gpu'."""
    reason: str


def gpus_in(gres: str) -> dict[str, int]:
    """From such as 'gpu:a100:2(S:0,1),gpu:1g.5gb:7(S:0),shard:a100:8'. A MIG profile is a type like any other."""
    counts: Counter[str] = Counter()
    for kind, count in re.findall(r"(?:^|,)(gpu(?::[^:,(]+)??)(?::no_consume)?:(\d+)(?=[,(]|$)", gres):
        counts[kind] += int(count)
    return dict(counts)


def listings() -> dict[str, Listing]:
    """Hidden partitions, in which new nodes are often kept, come after those that the user is shown."""
    found: dict[str, Listing] = {}
    for hidden in ((), ("--all",)):
        command = slurm_command("sinfo", *hidden, "--Node", "--noheader", "--format=%N|%P|%T|%G|%E")
        for line in (line for line in Processes().ask(command).splitlines() if line.count("|") >= 4):
            name, partition, state, gres, reason = line.split("|", 4)
            partitions = found.setdefault(name, Listing([], state, gpus_in(gres), reason)).partitions
            is_default = partition.endswith("*") and not hidden
            if (partition := partition.removesuffix("*")) not in partitions:
                partitions.insert(0 if is_default else len(partitions), partition)
    return found


def nodes_of(partition: str) -> list[str]:
    known = listings()
    if not (names := [name for name, listing in known.items() if partition in listing.partitions]):
        partitions = sorted({each for listing in known.values() for each in listing.partitions})
        raise Unreachable(f"Slurm has no nodes in a partition '{partition}'. It has: {', '.join(partitions)}.")
    return names


def _gpus_on_each(nodes: Sequence[Node], known: Mapping[str, Listing]) -> int:
    return min(sum(known[str(node.host)].gpus.values()) if node.gpus is None else node.gpus for node in nodes)


def request(nodes: Sequence[Node], known: Mapping[str, Listing], seconds: float) -> dict[str, object]:
    """The executor's resources for one job on exactly these nodes. Raises Unreachable if it could never start."""
    hosts, first = [str(node.host) for node in nodes], nodes[0]
    refused = _OUT_OF_SERVICE if first.reservation else (*_OUT_OF_SERVICE, "maint")  # that is a kind of reservation
    for host in hosts:
        if host not in known:
            raise Unreachable(f"Slurm has no node '{host}'")
        if known[host].state.startswith(refused):
            raise Unreachable(f"Slurm lists {host} as {known[host].state}: {known[host].reason}")
    gpus = _gpus_on_each(nodes, known)
    extra = ["--exclusive", *([f"--reservation={first.reservation}"] if first.reservation else [])]
    wanted = {
        "slurm_partition": first.partition or known[hosts[0]].partitions[0],
        "slurm_account": first.account,
        "qos": first.qos,
        "slurm_extra": " ".join([*extra, f"--nodelist={','.join(hosts)}"]),
        "runtime": math.ceil((first.time or seconds) / 60),
        "nodes": len(hosts),
        "mem_mb": 0,  # leaves the choice to SBATCH_MEM_PER_NODE
        "mpi": 0,  # its mere presence keeps the executor from starting a step of its own, which Slurm might refuse
        **({"gres": f"gpu:{gpus}"} if gpus else {"tasks": len(hosts)}),
    }
    return {name: value for name, value in wanted.items() if value is not None}


def step(allocation: str, node: Node, held: Sequence[Node], known: Mapping[str, Listing]) -> Route:
    """Where a node has several types of GPU, Slurm refuses a step that inherits its job's plain count of them."""
    gpus = known[str(node.host)].gpus
    by_type = len(gpus) > 1 and _gpus_on_each(held, known) == sum(gpus.values())
    gres = ",".join(f"{kind}:{count}" for kind, count in gpus.items())
    return srun(allocation, str(node.host), *[f"--gres={gres}"] * by_type)
