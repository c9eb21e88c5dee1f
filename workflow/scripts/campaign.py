# ruff: noqa: F821 (Snakemake defines `snakemake`)
# mypy: disable-error-code=name-defined
import sys

from seatrial.pipeline.module import run_campaign

sys.exit(run_campaign(snakemake.params.settings, snakemake.params.threading, snakemake.output))
