"""A toy that keeps its own diary, against which the store can be audited. Its records name their entries."""

import json
import os
import time
from dataclasses import replace
from pathlib import Path

import toy


class Diarist(toy.Toy):
    def __init__(self, options, context):
        super().__init__(options, context)
        self.name = os.urandom(6).hex()
        self.note_down("began")

    def note_down(self, event):
        entry = {"event": event, "name": self.name, "size": self.size, "at": time.monotonic()}
        with Path(os.environ["TOY_ORDERS"]).with_name("diary").open("a") as diary:
            diary.write(json.dumps(entry) + "\n")

    def run(self, steps):
        time.sleep(0.02)
        return super().run(steps)

    def check(self):
        if not (check := super().check()).passed:
            self.note_down("wrong")
        return check

    def facts(self):
        if self.order != "wrong":
            self.note_down("right")
        return {"name": self.name}


WORKLOAD = replace(toy.WORKLOAD, name="diarist", start=Diarist)
