include: "workflow/Snakefile"


# Snakemake forgets the default target of an included file.
if workflow.modifier.is_main_snakefile():
    workflow.default_target = "all"
