# To another workflow the campaign is one rule, which runs the stages in a process of its own. They need to share one,
# and to be told when the workflow starts and ends, and Snakemake gives a module neither.
from seatrial.pipeline import module

COPIES = module.folder_for_copies(config)


rule campaign:
    input:
        lambda wildcards: module.always_new(),
    output:
        measurements=f"{COPIES}/measurements.csv",
        parquet=f"{COPIES}/measurements.parquet",
        systems=f"{COPIES}/systems.csv",
        verdicts=f"{COPIES}/verdicts.csv",
        report=f"{COPIES}/report.html",
    localrule: True
    # Every core that the workflow has, so that none of its other jobs runs beside a measurement.
    threads: module.EVERY_CORE
    params:
        settings=config,
        threading=module.threading_variables(),
    script:
        "../scripts/campaign.py"
