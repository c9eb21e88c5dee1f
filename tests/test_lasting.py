"""What later attempts, other repeats and changes of hardware must not hide."""

from support import machines
from test_verdicts import NOW, Site, system

from seatrial.model.record import Metric, Record
from seatrial.node import health, probe
from seatrial.node.telemetry import Meter


def test_a_cpus_fault_counts_where_only_gpus_are_chosen(tmp_path):
    site = Site(tmp_path, "network")
    site.measure(["failed", "failed"], fault=True)
    site.measure()
    assert site.judge().verdict == "fail"


def test_a_fault_is_held_against_an_empty_slot_but_not_against_a_replacement_or_a_card_left_out(tmp_path):
    Site(tmp_path).measure(["failed", "passed"], fault=True)
    site, both = Site(tmp_path, "nbody"), system()
    new = both.gpus[0].model_copy(update={"uuid": "GPU-new", "card_uuid": "GPU-new"})
    assert site.judge(both.model_copy(update={"gpus": both.gpus[1:]})).verdict == "fail"
    assert site.judge(both.model_copy(update={"gpus": (new, both.gpus[1])})).verdict == "incomplete"
    assert Site(tmp_path, "nbody", devices="gpu:1").judge().verdict == "incomplete"


def test_an_attempt_that_came_to_nothing_does_not_undo_a_failure(tmp_path):
    site = Site(tmp_path)
    site.measure(["failed", "passed"])
    site.measure(["skipped", "skipped"])
    assert site.judge().verdict == "fail"
    site.measure()
    assert site.judge().verdict == "pass"


def test_a_peak_in_one_repeat_is_not_averaged_away(tmp_path):
    site = Site(
        tmp_path, devices="gpu:0", repeats=2, limits=[{"workload": "burn", "metric": "peak_temperature", "max": 85}]
    )
    plain = site.measure()
    for peak in (95, 70):
        metrics = [*plain.metrics, Metric.of("peak_temperature", "°C", False, 0, [peak])]
        site.store.add(Record.of(site.plan.tasks[0].job, NOW, plain.participants, metrics))
    assert [each.evidence for each in site.judge().findings if each.verdict == "fail"] == [
        "peak_temperature 95 °C is above the limit of 85 °C"
    ]
    assert [row.value for row in site.judge().measurements if row.metric == "peak_temperature"] == [95]


def test_moments_of_hardware_slowdown_do_not_add_up_but_thermal_ones_do():
    def state(bits, every):
        meter = Meter()
        for tick in range(600):
            meter.add(tick / 10, 0.1, {"throttle": bits * (tick % every == 0)}, loaded_for=1)
        return next(health.under_load(meter)).state

    assert (state(0x8, every=10), state(0x8, every=1), state(0x20, every=10)) == ("ok", "fault", "fault")


def test_a_narrow_slot_lowers_what_is_due_on_bare_metal_only(tmp_path, monkeypatch):
    (tmp_path / "port/0000:01:00.0").mkdir(parents=True)
    (tmp_path / "port/max_link_width").write_text("8\n")
    (tmp_path / "port/0000:01:00.0/max_link_width").write_text("16\n")
    (tmp_path / "0000:01:00.0").symlink_to("port/0000:01:00.0")
    monkeypatch.setattr(probe, "PCI_DEVICES", tmp_path)
    cards = (
        machines.gpu(pci="0000:01:00.0", pcie_width=16, virtualisation=how).gpu for how in ("bare metal", "passthrough")
    )
    assert [probe._within_slot(card).pcie_width for card in cards] == [8, 16]
