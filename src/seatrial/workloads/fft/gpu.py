"""cuFFT, with a plan that is made once."""

from typing import Any

from cupy.cuda import cufft

from seatrial.workloads._kernel.case import Step
from seatrial.workloads.fft import POINTS, FftOptions

RECORDABLE = False


def bind(options: FftOptions, signals: Any, spectra: Any) -> Step:
    plan = cufft.Plan1d(POINTS, cufft.CUFFT_C2C, len(signals))
    return lambda: plan.fft(signals, spectra, cufft.CUFFT_FORWARD)
