"""The one rule that another workflow gets when it uses this one as a Snakemake module."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from seatrial.campaign import load
from seatrial.campaign.source import Source
from seatrial.model.base import InputError, describe
from seatrial.pipeline.attempts import new_run_name
from seatrial.pipeline.request import Request, find_campaign
from seatrial.pipeline.workflow import conclude, execute, request_of

EVERY_CORE = 2**16
"""Snakemake scales a rule's threads down to the cores that it was given."""


def _request(config: Mapping[str, Any]) -> Request:
    """The usual places are not searched: a config there is the other workflow's."""
    settings = dict(config)
    if file := settings.pop("configfile", None):
        return request_of(settings, lambda only, rest: find_campaign(Path(file), only, rest))
    return request_of(settings, lambda _, rest: load.build(rest, Source("the Seatrial module's config")))


def folder_for_copies(config: Mapping[str, Any]) -> str:
    """Snakemake deletes a rule's outputs, so those are copies of a version's files."""
    from snakemake.exceptions import WorkflowError

    try:
        request = _request(config)
    except InputError as error:
        raise WorkflowError(str(error)) from None
    return str(request.results / request.campaign.config.campaign / "passed")


def always_new() -> str:
    """A file that is newer than any output. Only a probe can tell whether an earlier pass still holds."""
    stamp = Path(".snakemake", "seatrial-asked").absolute()
    stamp.parent.mkdir(exist_ok=True)
    stamp.write_text(new_run_name())  # Snakemake overlooks a newer file whose content is the same
    return str(stamp)


def threading_variables() -> dict[str, str]:
    """Snakemake overwrites these for a script, which would change both the figures and their keys."""
    return {name: value for name, value in os.environ.items() if name.endswith("_THREADS")}


def run_campaign(config: Mapping[str, Any], threading: Mapping[str, str], outputs: Iterable[str]) -> int:
    """The exit code that `seatrial run` would give. Only a pass has outputs."""
    for name in threading_variables():
        del os.environ[name]
    os.environ.update(threading)
    try:
        run = execute(_request(config))
    except (InputError, OSError) as error:
        print(describe(error), file=sys.stderr)
        return 2
    conclude(run)
    if run.version and not run.exit_code:
        for output in map(Path, outputs):
            shutil.copyfile(run.version / output.name, output)
    return run.exit_code
