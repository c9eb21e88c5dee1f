"""The workflow as a module of another, which has a config, cores and rules of its own."""

import pytest
from support.lab import CHECKOUT

OUTER = """
import seatrial

configfile: "config/config.yaml"

module seatrial_workflow:
    snakefile: {snakefile}
    config: {config}

use rule * from seatrial_workflow as seatrial_*
"""
ACCEPT = """
rule accept:
    default_target: True
    input: rules.seatrial_campaign.output.verdicts
    output: "accepted"
    run: shell("cp {input} {output}")
"""


def outer(lab, config, snakefile="seatrial.SNAKEFILE", own_rules=""):
    (lab.folder / "config").mkdir(exist_ok=True)
    (lab.folder / "config/config.yaml").write_text("samples: [a, b]\n")
    (lab.folder / "Snakefile").write_text(OUTER.format(snakefile=snakefile, config=config) + own_rules)


def snakemake(lab, code):
    process = lab.start("--cores", 1, "--rerun-triggers", "mtime", "--config", "colour=red", program="snakemake")
    return "".join(lab.finish(process, code))


def test_a_module_shares_the_commands_keys_and_a_past_pass_never_stands_for_the_present(lab):
    lab.configure({"toy": None})
    lab.seatrial("run")
    outer(lab, {"configfile": "config.yaml"}, own_rules=ACCEPT)
    assert "0 measured, 1 reused" in snakemake(lab, 0)
    assert (lab.folder / "accepted").read_bytes() == (lab.results / "trial/latest/verdicts.csv").read_bytes()

    lab.fit_cards([], on_bus=["0000:3b:00.0"], no_driver=True)
    assert "driver does not answer" in snakemake(lab, 1)
    assert not list(lab.results.glob("trial/passed/*"))
    assert len(lab.records()) == 1


@pytest.mark.parametrize(("condition", "code", "words"), [("2.10", 0, "1 measured"), (2.1, 1, "Quote it")])
def test_the_modules_config_may_be_the_campaign_itself(lab, condition, code, words):
    config = {"workloads": ["toy"], "condition": condition, "sampling": {"budget": 0}, "results": "elsewhere"}
    outer(lab, config, repr(str(CHECKOUT / "Snakefile")))
    assert words in snakemake(lab, code)
    assert (lab.folder / "elsewhere/default/v0001").exists() == (code == 0)


def test_a_condition_on_snakemakes_command_line_stays_as_it_was_typed(lab):
    lab.configure({"toy": None})
    lab.finish(lab.start("-c1", "-s", CHECKOUT / "Snakefile", "--config", "condition=2.10", program="snakemake"), 0)
    assert [record["conditions"]["condition"] for record in lab.records()] == ["2.10"]
