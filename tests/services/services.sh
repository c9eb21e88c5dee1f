#!/usr/bin/env bash
# Brings the real services of tests/services up and down. Needs root, and the packages that .ci/run installs.
# Usage: services.sh up|down [apptainer] [docker] [registry] [ssh] [slurm] [slurmdbd]
#
# Three network namespaces share a bridge: the hub, where clients run, and two hosts. Each host has its own name and
# /tmp. Nothing listens outside them but the registry, on loopback. $SEATRIAL_SERVICES/bin has clients that reach them.
set -euo pipefail
S=${SEATRIAL_SERVICES:-/var/tmp/seatrial-services}
CHECKOUT=$(realpath "$(dirname "$0")/../..")
HUB="nsenter --net=/run/netns/seatrial-0"

await() { for _ in $(seq 300); do "$@" >/dev/null 2>&1 && return; sleep 0.2; done; echo "gave up on: $*" >&2; return 1; }
daemon() { local name=$1; shift; setsid "$@" >"$S/$name.log" 2>&1 </dev/null & echo $! >"$S/$name.pid"; }
client() { local name=$1; shift; printf '#!/bin/sh\nexec %s "$@"\n' "$*" >"$S/bin/$name"; chmod +x "$S/bin/$name"; }
stop() {
  for name in "$@"; do
    [ -f "$S/$name.pid" ] || continue
    local pid; pid=$(cat "$S/$name.pid"); rm "$S/$name.pid"
    kill "$pid" 2>/dev/null || continue
    for _ in $(seq 100); do grep -qs '^State:.[^Z]' "/proc/$pid/status" || break; sleep 0.1; done
  done
}

network_up() {
  [ -e /run/netns/seatrial-0 ] && return
  for i in 0 1 2; do ip netns add seatrial-$i; ip -n seatrial-$i link set lo up; done
  ip -n seatrial-0 link add bridge0 type bridge
  ip -n seatrial-0 addr add 10.77.0.9/24 dev bridge0
  ip -n seatrial-0 link set bridge0 up
  printf '127.0.0.1 localhost\n10.77.0.9 %s\n' "$(hostname)" >"$S/hosts"
  for i in 1 2; do
    ip -n seatrial-0 link add port$i type veth peer name eth0 netns seatrial-$i
    ip -n seatrial-0 link set port$i master bridge0 up
    ip -n seatrial-$i addr add 10.77.0.$i/24 dev eth0
    ip -n seatrial-$i link set eth0 up
    echo "10.77.0.$i node$i" >>"$S/hosts"
  done
}

# Runs a command as host $1, where the folders listed in $2 are empty and its own. /sys shows that host's network.
cat_host_script() {
  cat <<SCRIPT
#!/bin/sh
host=\$1 private=\$2; shift 2
exec nsenter --net=/run/netns/seatrial-\$host unshare --uts --mount sh -c '
  hostname node\$1; mount --bind "$S/hosts" /etc/hosts
  mkdir -p "$S/cgroup"; mount --rbind /sys/fs/cgroup "$S/cgroup"; mount -t sysfs sysfs /sys; mount --move "$S/cgroup" /sys/fs/cgroup
  for folder in \$2; do mount -t tmpfs tmpfs "\$folder"; done; shift 2; cd /; exec "\$@"' sh "\$host" "\$private" "\$@"
SCRIPT
}

apptainer_up() {
  command -v apptainer >/dev/null && return
  [ -d "$S/apptainer" ] || micromamba create --quiet --yes --prefix "$S/apptainer" -c conda-forge apptainer >/dev/null
  client apptainer env "PATH=$S/apptainer/bin:\$PATH" "$S/apptainer/bin/apptainer"
  grep -q '^\(root\|0\):' /etc/subuid || "$S/bin/apptainer" config fakeroot --add root
}
apptainer_down() { :; }

dockerd_in() {
  local name=$1; shift
  daemon "$name" "$@" dockerd --host "unix://$S/$name.sock" --data-root "$S/$name" --exec-root "$S/$name-run" \
    --pidfile "$S/$name.own" --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --bridge=none
  await /usr/bin/docker --host "unix://$S/$name.sock" info
}
docker_up() { dockerd_in docker; client docker /usr/bin/docker --host "unix://$S/docker.sock"; }
docker_down() { stop docker; umount --quiet "$S/docker-run/netns/default" 2>/dev/null || true; }

registry_up() {
  printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {addr: "127.0.0.1:5977"}\n' "$S/registry" >"$S/registry.yml"
  daemon registry docker-registry serve "$S/registry.yml"
  await grep -q listening "$S/registry.log"
}
registry_down() { stop registry; }

ssh_up() {
  network_up
  mkdir -p /run/sshd
  rm -f "$S"/{host,id}{,.pub} "$S/known_hosts"
  for key in host id; do ssh-keygen -q -t ed25519 -N '' -f "$S/$key"; done
  # The hosts reach no package index, so a folder of wheels stands for one.
  /usr/bin/python3 -m venv "$S/pip"
  "$S/pip/bin/pip" download --quiet --dest "$S/wheels" --require-hashes -r "$CHECKOUT/requirements/node.txt" 2>/dev/null
  for i in 1 2; do
    mkdir -p "$S/node$i"
    echo "10.77.0.$i $(cat "$S/host.pub")" >>"$S/known_hosts"
    # They see neither the controller's temporary files nor the checkout.
    daemon sshd$i "$S/on-host" $i "/tmp $CHECKOUT" /usr/sbin/sshd -D -e -f /dev/null -h "$S/host" \
      -o AuthorizedKeysFile="$S/id.pub" -o StrictModes=no -o UsePAM=no -o PidFile=none -o "SetEnv PIP_NO_INDEX=1 \
      PIP_FIND_LINKS=$S/wheels \"SEATRIAL_CACHE=$S/node$i/it's a cache\" DOCKER_HOST=unix://$S/docker$i.sock \
      PATH=$S/apptainer/bin:/usr/bin:/bin:$(dirname "$(command -v apptainer || echo /usr/bin/apptainer)")"
  done
  dockerd_in docker1 "$S/on-host" 1 "$CHECKOUT"
  printf 'Host node1\n HostName 10.77.0.1\nHost node2\n HostName 10.77.0.2\nHost stranger\n HostName 10.77.0.2\n HostKeyAlias stranger
Host absent\n HostName 10.77.0.2\n Port 2299\nHost *\n IdentityFile %s\n UserKnownHostsFile %s\n' "$S/id" "$S/known_hosts" >"$S/ssh_config"
  client ssh $HUB /usr/bin/ssh -F "$S/ssh_config"
  for i in 1 2; do await "$S/bin/ssh" node$i true; done
}
ssh_down() { stop sshd1 sshd2 docker1; }

slurm_up() {
  network_up
  rm -rf "$S/slurm"; mkdir -p "$S"/slurm/{state,node1,node2}
  mungekey --create --keyfile "$S/slurm/key"
  daemon munged munged --foreground --force --key-file "$S/slurm/key" --socket "$S/slurm/munge" \
    --pid-file "$S/slurm/munged.pid" --seed-file "$S/slurm/seed"
  await test -S "$S/slurm/munge"
  # Any character device serves as a GPU for Slurm's bookkeeping.
  printf 'NodeName=node2 Name=gpu Type=%s File=/dev/%s\n' h100 null 1g.10gb zero >"$S/slurm/gres.conf"
  cat >"$S/slurm/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(10.77.0.9)
SlurmUser=root
AuthInfo=socket=$S/slurm/munge
StateSaveLocation=$S/slurm/state
SlurmdSpoolDir=$S/slurm/%n
SlurmctldPidFile=$S/slurm/ctld.pid
SlurmdPidFile=$S/slurm/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=node1 NodeAddr=10.77.0.1 CPUs=$(nproc) RealMemory=8000
NodeName=node2 NodeAddr=10.77.0.2 CPUs=$(nproc) RealMemory=8000 Gres=gpu:h100:1,gpu:1g.10gb:1
PartitionName=main Nodes=node[1-2] Default=YES State=UP
${1:-}
CONF
  export SLURM_CONF=$S/slurm/slurm.conf
  for name in sacct sacctmgr sbatch scancel scontrol sinfo squeue srun sshare; do
    printf '#!/bin/sh\nexport SLURM_CONF=%s\n[ -n "$SLURM_JOB_ID" ] && exec /usr/bin/%s "$@"\nexec %s /usr/bin/%s "$@"\n' \
      "$SLURM_CONF" $name "$HUB" $name >"$S/bin/$name"
    chmod +x "$S/bin/$name"
  done
  if [ $# -gt 0 ]; then accounting_up; fi
  daemon slurmctld $HUB slurmctld -D
  for i in 1 2; do daemon slurmd$i "$S/on-host" $i "" slurmd -D -N node$i; done
  await sh -c "[ \$($S/bin/sinfo -N -h -t idle -o %T | grep -cx idle) = 2 ]"
}
slurm_down() { stop slurmd1 slurmd2 slurmctld slurmdbd mariadb munged; }

accounting_up() {
  mariadb-install-db --no-defaults --user=root --datadir="$S/slurm/db" --auth-root-authentication-method=normal >/dev/null
  daemon mariadb $HUB mariadbd --no-defaults --user=root --datadir="$S/slurm/db" --socket="$S/slurm/db.sock" --bind-address=127.0.0.1
  await mariadb-admin --no-defaults --socket="$S/slurm/db.sock" ping
  printf '%s\n' DbdHost=localhost SlurmUser=root "AuthInfo=socket=$S/slurm/munge" "PidFile=$S/slurm/dbd.pid" \
    StorageType=accounting_storage/mysql StorageHost=127.0.0.1 StorageUser=root >"$S/slurm/slurmdbd.conf"
  chmod 600 "$S/slurm/slurmdbd.conf"
  daemon slurmdbd $HUB slurmdbd -D
  await "$S/bin/sacctmgr" -i add cluster test
  "$S/bin/sacctmgr" -i add account trials >/dev/null
  "$S/bin/sacctmgr" -i add user root account=trials >/dev/null
}
slurmdbd_up() {
  slurm_up "$(printf '%s\n' AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=10.77.0.9 \
    "AccountingStoragePass=$S/slurm/munge" AccountingStorageEnforce=associations)"
}
slurmdbd_down() { slurm_down; }

action=${1:?up or down}; shift
mkdir -p "$S/bin"
cat_host_script >"$S/on-host"; chmod +x "$S/on-host"
for service in ${*:-apptainer docker registry ssh slurm}; do
  "${service}_down"
  if [ "$action" = up ]; then "${service}_up"; fi
done
if [ "$action" = down ] && [ $# = 0 ]; then
  for i in 0 1 2; do ip netns del seatrial-$i 2>/dev/null || true; done
fi
