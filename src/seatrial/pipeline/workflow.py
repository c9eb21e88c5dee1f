"""The seam between a Run and Snakemake, whichever of `seatrial` and `snakemake` was typed."""

import asyncio
import logging
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from seatrial import SNAKEFILE
from seatrial.campaign.load import Campaign
from seatrial.model.base import InputError, describe
from seatrial.node.streams import forgive_lost_readers
from seatrial.pipeline.attempts import stop_on_signals
from seatrial.pipeline.request import Request, find_campaign, split_names
from seatrial.pipeline.run import Run
from seatrial.report.terminal import show_judgement

_driven: list[Run] = []
"""The run that `execute` hands to the Snakefile. Snakemake's own config would be copied on the way."""
_SNAKEMAKE_LOG = logging.getLogger("snakemake.logging")


def request_of(config: Mapping[str, Any], campaign: Callable[[tuple[str, ...], dict[str, Any]], Campaign]) -> Request:
    """Takes the options of `seatrial run` from a Snakemake config. `campaign` is given `only`, and the rest."""
    if isinstance(condition := config.get("condition"), float):
        raise InputError(f"Snakemake has read the condition as the number {condition}, and may have cut it. Quote it.")
    settings = {name: str(value) if isinstance(value, int | float) else value for name, value in config.items()}
    results = Path(settings.pop("results", "results"))
    if "{" in os.path.relpath(results):
        raise InputError(f"Snakemake would read the braces in {results} as a wildcard. Use `seatrial run`.")
    only, nodes = (split_names(settings.pop(name, None)) for name in ("only", "only_nodes"))
    again = str(settings.pop("again", "")).lower() in ("true", "yes", "1")
    return Request(campaign(only, settings), results, only, nodes, again)


def _from_arguments(workflow: Any) -> Request:
    if workflow.subprocess_exec or workflow.remote_exec:
        raise InputError("The rules share one process. Add --force-use-threads, or use the default workflow profile.")
    files = workflow.config_settings.configfiles
    if len(files) > 1:
        raise InputError("A campaign has one config file. Merge them, or override settings with --config.")
    typed = dict(each.partition("=")[::2] for each in workflow.config_settings.config_args or ())
    config = {  # Snakemake would make the condition 2.10 the same as 2.1
        name: typed.get(name, value) if isinstance(value, int | float) else value
        for name, value in workflow.config_settings.config.items()
    }
    return request_of(config, partial(find_campaign, Path(files[0]) if files else None))


def conclude(run: Run) -> None:
    """Say what `seatrial run` would."""
    if run.problem:
        print(describe(run.problem), file=sys.stderr)
    elif run.judgement and run.version:
        show_judgement(run.judgement, Path(os.path.relpath(run.version)))


class Session:
    """What the Snakefile holds: the run, and its start and end."""

    def __init__(self, workflow: Any) -> None:
        forgive_lost_readers()
        for handler in _SNAKEMAKE_LOG.handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is sys.__stderr__:
                handler.setStream(sys.stderr)
        self._workflow, self._is_driven, self._has_started = workflow, bool(_driven), False
        self._restore_signals: Callable[[], None] = lambda: None
        try:
            self.run = _driven.pop() if _driven else Run(_from_arguments(workflow))
        except InputError as error:
            print(error, file=sys.stderr)
            sys.exit(2)
        # A rule's thread only waits for its node, so every node gets one, however few cores were offered.
        workflow.resource_settings.cores = max(workflow.resource_settings.cores or 1, len(self.run.campaign.nodes))
        workflow.register_resource("_cores", workflow.resource_settings.cores)

    def start(self) -> None:
        self._has_started = True
        # Snakemake fails a rule whose output is older than its input, as it is once the clock has been set back.
        self._workflow.dag.check_output_mtime = lambda *_: asyncio.sleep(0)
        self._restore_signals = stop_on_signals(self.run.processes)
        with self.run.guard():
            self.run.open()
        if self.run.problem:
            self.end()

    def fail_unless_passed(self) -> None:
        from snakemake.exceptions import WorkflowError

        if self.run.exit_code:
            _SNAKEMAKE_LOG.disabled = self._has_started  # `end` says why, with no traceback
            raise WorkflowError("The campaign did not pass.")

    def end(self) -> None:
        """Under plain Snakemake, say what `seatrial run` would, and exit as it would."""
        self._restore_signals()
        run = self.run
        run.close()
        if not self._is_driven:
            conclude(run)
        if run.exit_code:
            sys.exit(run.exit_code)


def execute(request: Request) -> Run:
    """Run the workflow to its published version. Raises what kept it from getting there."""
    from snakemake.api import SnakemakeApi
    from snakemake.scheduling.greedy import SchedulerSettings
    from snakemake.settings import types

    run = Run(request)
    _driven.append(run)
    try:
        run.open()
        _SNAKEMAKE_LOG.disabled = True
        with SnakemakeApi(types.OutputSettings(enable_file_logging=False)) as api:
            resources = types.ResourceSettings(cores=1)
            dag = api.workflow(resources, snakefile=Path(SNAKEFILE), workdir=run.results / ".work" / run.name).dag()
            dag.execute_workflow(
                execution_settings=types.ExecutionSettings(use_threads=True, lock=False, keep_metadata=False),
                scheduling_settings=types.SchedulingSettings(scheduler="greedy", max_jobs_per_timespan=None),
                scheduler_settings=SchedulerSettings(),
            )
    except SystemExit:
        pass  # the verdict, which the caller reads from the run
    except Exception:
        with run.guard():
            raise
    finally:
        _driven.clear()
        run.close()
    if run.problem or not run.version:
        raise run.problem or RuntimeError(f"The workflow ended early. Its logs are in {run.results / '.work'}.")
    return run
