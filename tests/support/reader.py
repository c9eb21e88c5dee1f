"""Follows a page of the manual as its reader would, in a copy of the checkout.

Jobs are made small by small/sitecustomize.py. Everything else that is not done as written is in the three tables below.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from support import manual
from support.lab import CHECKOUT, SUPPORT

STAND_INS = {
    # The test site has two hosts with no GPUs. Its configs are edited by `for_the_test_site`.
    r"^srun -N \d+ --ntasks-per-node \d+ --gpus-per-node \d+": "srun -N 1 --ntasks-per-node 2",
    r"^mpiexec -n \d+": "/usr/bin/mpiexec --allow-run-as-root --oversubscribe -n 2",
    r"^python3 -m venv": "/usr/bin/python3 -m venv",  # one that every user may run
    r"/(opt|srv)/seatrial": r"$ROOT/\1/seatrial",
    # CI runs the first three by themselves, and the last would ask the index for newer packages.
    r"^make (test|test-drills|test-services|lint|lock)\b": r"make --dry-run \1",
}
NEEDS_A_GPU = re.compile(r"--device (gpu|\d)|^seatrial (burn|run cpu-vs-gpu)")
"""These run as written, and must end by saying that the GPU is missing."""
NOT_RUN = ("image: /apps/images/seatrial.sif",)
"""Configs that name another site's file. test_manual.py still checks their keys."""

_HOSTS = ("node1", "node2")
_GUARDS = {
    "ssh": 'case " $* " in *" node1 "* | *" node2 "*) ;; *) echo "not a test host" >&2; exit 255 ;; esac',
    "docker": '[ "$1" != pull ] || exit 1',
    "apptainer": 'case "$*" in *docker://*) exit 1 ;; esac',
}
"""No host or registry that a page names is ever contacted."""


def copy_checkout(folder):
    ignored = shutil.ignore_patterns(".*_cache", ".venv", ".git", ".snakemake", "__pycache__", "results")
    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=ignored, dirs_exist_ok=True)
    shutil.copytree(CHECKOUT / "results/sites/example", folder / "results/sites/example", symlinks=True)


def _cpu_for_gpu(settings):
    if isinstance(settings, list):
        return [_cpu_for_gpu(each) for each in settings]
    if not isinstance(settings, dict):
        return settings
    return {name: "cpu" if name in ("device", "devices") else _cpu_for_gpu(value) for name, value in settings.items()}


def for_the_test_site(config, control):
    """The edits that the manual asks for: one's own hosts, which here have no GPUs, and a base that they can get."""
    config = _cpu_for_gpu(config) | {"image": {"base": "debian"} | config.get("image", {})}
    remote = {name: node for name, node in config.get("nodes", {}).items() if node.get("via", "local") != "local"}
    if not remote or set(remote) <= set(_HOSTS):
        return config
    shares = [_HOSTS] if len(remote) == 1 else [[host] for host in _HOSTS]
    nodes = {}
    for (name, node), hosts in zip(remote.items(), shares, strict=True):
        kept = {key: value for key, value in node.items() if key not in ("host", "every_node", "partition")}
        for host in hosts:  # Slurm's hosts share /tmp, and UCX would notice that both are one machine
            nodes[host] = kept | {"environment": {"SEATRIAL_NODE_LOCK": str(control / host), "UCX_TLS": "tcp,self"}}
        config = json.loads(json.dumps(config).replace(json.dumps(name), json.dumps(",".join(hosts))))
    return config | {"nodes": nodes}


class Reader:
    def __init__(self, lab, scenes=None):
        """`scenes` gives what the reader does on meeting a line of comment."""
        self.lab, self.folder, self.scenes = lab, lab.folder, scenes or {}
        self.written = {}
        """The config that the page's commands wrote."""
        guards, path = lab.root / "guards", lab.environment["PATH"]
        guards.mkdir()
        for name, guard in _GUARDS.items():
            self.save(guards / name, f'#!/bin/sh\n{guard}\nexec {shutil.which(name, path=path) or "false"} "$@"\n')
        self.environment = lab.environment | {
            "PATH": f"{guards}:{Path(sys.executable).parent}:{path}",
            "PYTHONPATH": f"{SUPPORT / 'small'}:{lab.environment['PYTHONPATH']}",
            "XDG_CONFIG_HOME": str(lab.root / "settings"),
            "ROOT": str(lab.control),
        }

    def save(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)

    def records(self):
        return {path: json.loads(path.read_text()) for path in self.folder.glob("results/store/*/*.json")}

    def do(self, command, codes=(0,), given=""):
        """What the command printed. Whatever it measured must have passed."""
        before = self.records()
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-ec", command],
            cwd=self.folder,
            env=self.environment,
            input=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(f"$ {command}\n{done.stdout}")
        assert done.returncode in codes, command
        assert "Traceback" not in done.stdout, command
        assert {each["status"] for path, each in self.records().items() if path not in before} <= {"passed"}, command
        return done.stdout

    def _command(self, line):
        for pattern, stand_in in STAND_INS.items():
            line = re.sub(pattern, stand_in, line)
        if NEEDS_A_GPU.search(line):
            assert "asked for, but there is only cpu" in self.do(line, codes=(3,))
        elif line.startswith("seatrial compare"):  # noise decides which side is faster
            assert re.search(r"Of \d+ ratio|\"ratio\"", self.do(line, codes=(0, 1, 3)))
        else:
            self.do(line)
        if not self.written and (config := self.folder / "config.yaml").exists():
            self.written = yaml.safe_load(config.read_text())
            config.write_text(yaml.safe_dump(for_the_test_site(self.written, self.lab.control), sort_keys=False))

    def _config(self, settings):
        """Run the page's config with these settings. A CPU may miss what was meant for an H100, so a fail will do."""
        usual = self.written or yaml.safe_load((self.folder / "config/config.yaml").read_text())
        if "nodes" in settings and "limits" not in settings:  # the page's commands have run its workloads already
            usual = usual | {"workloads": ["toy"]}
        config = usual | settings
        self.save("block.yaml", yaml.safe_dump(for_the_test_site(config, self.lab.control), sort_keys=False))
        shown = self.do("seatrial run block.yaml", codes=(0, 1, 3))
        assert "untested" not in shown
        assert ": 0 measured, 0 reused" not in shown

    def follow(self, page):
        for block in manual.blocks(page):
            print(block.place)
            if block.file:
                self.save(block.file, block.text)
            elif block.language == "sh":
                for line in block.lines():
                    if line in self.scenes:
                        self.scenes[line](self)
                    elif not line.startswith("#"):
                        self._command(line)
            elif block.language == "python":
                self.do("python -", given=block.text)
            elif block.language == "yaml":
                for text, settings in block.configs():
                    if not text.startswith(NOT_RUN):
                        self._config(settings)
