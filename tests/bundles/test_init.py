"""`init --from`: what of a sender's campaign becomes a config here, and what never does unasked."""

import yaml
from support.sites import NBODY, bundle_of, edited, publish, resigned, seatrial

from seatrial.campaign import load
from seatrial.campaign.source import Source


def test_init_writes_the_campaign_for_this_sites_nodes_with_its_input_files(north, south, tmp_path):
    dat = "\n".join(
        ["", "", "out", "6", "1", "300", "1", "32", "0", "1", "1", "1", "16.0", *"1214121211112", "64", *"0018"]
    )
    (tmp_path / "other").mkdir()
    (tmp_path / "other/mine.dat").write_text(dat)
    limits = [{"workload": "hpl", "min": 1}, {"workload": "hpl", "node": "n1", "min": 2}]
    config = {"workloads": {"hpl": {"dat": "mine.dat", "nodes": "n[1-2]"}}, "limits": limits, "repeats": 2}
    publish(tmp_path / "other", NBODY | config | {"runtime": "docker", "image": {"base": "their/python"}})
    (tmp_path / "other/mine.dat").write_text("edited since")
    seatrial("bundle", "create", "--results", tmp_path / "other", "--key", north.key, "-o", "b.zip")

    said = seatrial("init", "--from", "b.zip", "--site", "south", "--nodes", "s[1-3]")
    assert "image.base: their/python" in said.text
    assert "Left out: a limit on hpl" in said.text
    assert "measuring code differs" in said.text
    campaign = load.load(south.with_name("config.yaml"))
    assert (list(campaign.nodes), campaign.config.site, campaign.config.repeats) == (["s1", "s2", "s3"], "south", 2)
    assert (campaign.config.image.base, len(campaign.bounds)) == (None, 1)
    assert campaign.points[0].options.dat.read_text() == dat
    assert "is there already" in seatrial("init", "--from", "b.zip", code=2).text
    seatrial("init", "--from", "b.zip", "--approve", "-o", "b/config.yaml")
    assert load.load(south.with_name("b") / "config.yaml").config.image.base == "their/python"


def test_init_takes_nothing_that_would_run_or_read_something_here(north, south, tmp_path):
    def with_config(**settings):
        files = edited(north.files, "snapshot.json", lambda taken: taken["config"].update(settings))
        return resigned(tmp_path / "crafted.zip", files, north.key)

    theirs = {"x": {"via": "ssh", "python": "/their/python"}}
    said = seatrial("init", "--from", with_config(environment={"LD_PRELOAD": "x.so"}, nodes=theirs), "--json").json
    assert (said["commands"], said["approved"]) == ({"environment.LD_PRELOAD": "x.so"}, False)
    assert yaml.safe_load(south.with_name("config.yaml").read_text()).keys() == {"campaign", "devices", "workloads"}
    for path in (str(north.key), "inputs/../../x", "bundle.json"):
        crafted = with_config(workloads={"tracking": {"lattice": path}})
        assert "not among its inputs" in seatrial("init", "--from", crafted, "-o", "c.yaml", code=2).text
    assert not south.with_name("c.yaml").exists()


def test_init_says_where_the_workloads_differ(north, tmp_path):
    def age(taken):
        taken["workloads"] = [taken["workloads"][0] | {"version": 99}, taken["workloads"][0] | {"name": "homemade"}]
        taken["config"]["workloads"]["homemade"] = None

    crafted = resigned(tmp_path / "aged.zip", edited(north.files, "snapshot.json", age), north.key)
    differences = " ".join(seatrial("init", "--from", crafted, "--json").json["differences"])
    assert "here and 99 there" in differences
    assert "homemade is not installed here" in differences


def test_a_suite_arrives_as_the_workloads_that_it_stood_for(north, south, tmp_path):
    bundle = bundle_of(north, tmp_path, {"workloads": {"parboil": {"repeats": 2}, "device": None}})
    assert seatrial("bundle", "add", bundle, "--json").json["verdict"] == "pass"
    seatrial("init", "--from", bundle)
    theirs = load.build({"workloads": {"parboil": {"repeats": 2}, "device": None}}, Source("config.yaml"))
    ours = load.load(south.with_name("config.yaml"))
    assert [(each.options, each.handling) for each in ours.points] == [(e.options, e.handling) for e in theirs.points]
