from contextlib import contextmanager

from support.lab import eventually

BOTH = {"node[1-2]": {"via": "ssh"}}


@contextmanager
def changed(site, do, undo):
    site.shell(do)
    try:
        yield
    finally:
        site.shell(undo)


def test_a_node_cut_off_mid_run_costs_only_itself_and_the_next_run_does_what_is_missing(site):
    site.environment["SEATRIAL_SILENCE"] = "4"
    site.configure({"toy": {"size": [1, 2]}}, BOTH)
    site.order({"node2": "dawdle"})
    run = site.start("run")
    site.wait_until_busy()
    with changed(site, "ip -n seatrial-0 link set port2 down", "ip -n seatrial-0 link set port2 up"):
        assert "node2: untested: the connection was lost" in site.finish(run, 3)[0]
        eventually(lambda: not site.processes())  # the node gave the job up by itself
    assert site.nodes() == {"node1": "pass", "node2": "incomplete"}
    site.order({})
    outcome = site.json("run")
    assert (outcome["measured"], outcome["reused"]) == (2, 2)


def test_a_wrong_result_counts_even_if_its_node_is_then_cut_off(site):
    site.environment["SEATRIAL_SILENCE"] = "4"
    site.configure({"smoulder": {"duration": "0.1s"}}, {"node2": {"via": "ssh"}})
    site.order({"node2": "flip then dawdle"})
    run = site.start("run")
    eventually(lambda: any("flipped" in path.read_text() for path in site.results.glob("pending/*.json")), 120)
    with changed(site, "ip -n seatrial-0 link set port2 down", "ip -n seatrial-0 link set port2 up"):
        assert "a bit flipped" in site.finish(run, 1)[0]
        assert "a bit flipped" in site.seatrial("run", code=1)


def test_unreachable_unknown_and_aliased_hosts_are_untested_and_doctor_says_why(site):
    nodes = {"node1": {"via": "ssh"}, "absent": {"via": "ssh"}, "stranger": {"via": "ssh"}}
    site.configure({"toy": None, "network": None}, nodes | {"twin": {"via": "ssh", "host": "node1"}})
    shown = site.seatrial("run", code=3)
    for cause in (
        "Connection refused",
        "Host key verification failed",
        "the same machine as node1",
        "needs all its nodes",
    ):
        assert cause in shown
    assert [record["workload"] for record in site.records()] == ["toy", "toy"]
    site.configure({"toy": None}, nodes)
    checks = site.json("doctor", code=3)["checks"]
    assert {check["subject"] for check in checks if not check["ok"]} == {"absent", "stranger"}
    assert ("node1 cpu", "runs BLAS under MPI") in {(check["subject"], check["detail"]) for check in checks}


def test_nodes_run_in_parallel_even_on_one_core_of_plain_snakemake(site):
    site.configure({"toy": None}, BOTH)
    site.order({"cpu": "dawdle"})
    run = site.start("-c1", "-s", site.checkout / "Snakefile", program="snakemake")
    eventually(lambda: len(list(site.results.glob("pending/*.json"))) == 2, 120)
    run.terminate()
    site.finish(run, 3)
    assert len(site.records()) == 2


def test_a_busy_node_stops_a_job_across_nodes_before_it_starts(site):
    site.configure({"network": None}, BOTH, wait="1s", environment={"SEATRIAL_NODE_LOCK": "/tmp/busy.lock"})
    holder = site.services / "bin/ssh"
    with site.popen([holder, "node2", "flock /tmp/busy.lock sh -c 'echo held; cat'"]) as held:
        held.stdout.readline()
        shown = site.seatrial("run", code=3)
    assert "another measurement still holds the node" in shown
    assert "stopped, because node2 could not go on" in shown
    assert site.json("run")["measured"] == 1


def test_a_rank_that_dies_on_one_node_ends_the_job_on_all(site):
    site.configure({"hpl": {"across": True, "n": 12000}}, BOTH, environment={"OMP_NUM_THREADS": "1"})
    run = site.start("run")
    ranks = eventually(lambda: site.processes("rank")[1:], 120)
    ranks[-1].kill()
    site.finish(run, 3)
    assert {each["status"] for each in site.records()[0]["participants"]} == {"error"}
    eventually(lambda: not site.processes())


def test_a_slow_link_is_found(site):
    site.configure({"network": {"message": "256KiB"}}, BOTH, limits=[{"workload": "network", "min": "50 MB/s"}])
    site.json("run")
    throttle = "ip netns exec seatrial-2 tc qdisc {} dev eth0 root"
    with changed(site, throttle.format("add") + " tbf rate 100mbit burst 32k latency 50ms", throttle.format("del")):
        assert "is below the limit" in site.seatrial("run", "--again", code=1)


def test_docker_gets_its_image_once_and_a_node_may_name_its_python(site):
    site.configure({"toy": None}, {"node1": {"via": "ssh", "runtime": "docker"}, "node2": {"via": "ssh"}})
    site.json("run")
    (python,) = (site.services / "node2").glob("*/env-*/venv/bin/python")
    site.configure(
        {"toy": {"size": 2}},
        {"node1": {"via": "ssh", "runtime": "docker"}, "node2": {"via": "ssh", "python": str(python)}},
    )
    assert "sending" not in site.seatrial("run")
    site.configure({"toy": None}, {"node2": {"via": "ssh", "python": "/usr/bin/python3"}})
    assert "No module named 'pydantic'" in site.seatrial("run", code=3)
