"""`seatrial doctor`."""

import sys

from seatrial.cli.campaigns import campaign_of
from seatrial.cli.common import RESULTS, ConfigFile, Json, Results, leave, print_json


def doctor(config: ConfigFile = None, results: Results = RESULTS, as_json: Json = False) -> None:
    """Say what works here, by trying it, and how to mend the rest."""
    from seatrial.pipeline.diagnosis import diagnose
    from seatrial.report.terminal import console, text

    screen, checks = console(stderr=as_json), []
    for check in diagnose(campaign_of(config), results, lambda words: print(words, file=sys.stderr)):
        checks.append(check)
        mark = text("ok     ", like="pass") if check.ok else text("PROBLEM", like="fail")
        screen.print(mark, text(f"{check.subject}: {check.detail}"), soft_wrap=True)
        if check.remedy:
            screen.print(text(f"        {check.remedy}"), soft_wrap=True)
    healthy = all(check.ok for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [vars(check) for check in checks]})
    leave(0 if healthy else 3)
