"""Verdicts as JUnit XML: a suite for each node and a case for each device."""

import re
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

from seatrial.analysis.judge import Judgement, Ruling

# Incomplete is an error and not a skip, because CI systems show skips as green.
_ELEMENTS = {"fail": "failure", "incomplete": "error", "pass": "system-out"}
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _counts(rulings: list[Ruling]) -> dict[str, str]:
    verdicts = [ruling.verdict for ruling in rulings]
    counts = {"tests": len(verdicts), "failures": verdicts.count("fail"), "errors": verdicts.count("incomplete")}
    return {name: str(count) for name, count in counts.items()}


def write_junit(judgement: Judgement, path: Path) -> None:
    campaign = judgement.campaign.config.campaign
    root = ElementTree.Element("testsuites", _counts(judgement.rulings), name=campaign)
    for node, group in groupby(judgement.rulings, lambda ruling: ruling.node):
        rulings = list(group)
        suite = ElementTree.SubElement(root, "testsuite", _counts(rulings), name=node or campaign)
        for ruling in rulings:
            case = ElementTree.SubElement(
                suite, "testcase", classname=node or campaign, name=ruling.device or ruling.scope
            )
            properties = ElementTree.SubElement(case, "properties")
            for name in ("model", "uuid", "serial", "pci"):
                if value := getattr(ruling, name):
                    ElementTree.SubElement(properties, "property", name=name, value=value)
            outcome = ElementTree.SubElement(case, _ELEMENTS[ruling.verdict])
            outcome.text = NOT_XML.sub("", ruling.evidence)
            if ruling.verdict != "pass":
                outcome.set("message", outcome.text.partition(" | ")[0])
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
