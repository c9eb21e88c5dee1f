"""On the PYTHONPATH, this makes every job small. It is all that differs in Seatrial when the tests follow the manual.

Commands and configs are read and checked as they are written. Only when a job is planned do its sizes give way to its
workload's `small` ones, and its sampling to a few samples. Its key and record say what really ran.
"""

from dataclasses import replace
from importlib.machinery import SourceFileLoader


def shrinking(tasks_of):
    def small_tasks_of(campaign, point, *rest):
        # HPL's grid is no size, and an HPL.dat has sizes of its own.
        sizes = {name: value for name, value in point.workload.small.items() if name not in ("p", "q")}
        if not getattr(point.options, "dat", None):
            small = point.workload.options.model_validate(point.options.model_dump(exclude_unset=True) | sizes)
            point = replace(point, options=small)
        sampling = campaign.config.sampling.model_copy(update={"budget": 0.01})
        return tasks_of(
            replace(campaign, config=campaign.config.model_copy(update={"sampling": sampling})), point, *rest
        )

    return small_tasks_of


def exec_module(self, module, load=SourceFileLoader.exec_module):
    load(self, module)
    if module.__name__ == "seatrial.campaign.plan":
        module.tasks_of = shrinking(module.tasks_of)


SourceFileLoader.exec_module = exec_module
