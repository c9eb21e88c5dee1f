"""The search, and its check with hashlib.

A key is a 32-bit counter and a fixed salt. Its distance is the sum of its digest's four words less that of the sought
digest. Finding the key would prove little of the work, so each run of keys reports its nearest: the top 20 bits of the
distance, and below them the key's place in the run. The sought key is then among those at distance 0.
"""

import hashlib
import math
import struct

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Blank, Case, random, remembering
from seatrial.workloads.md5 import RUN, Md5Options

START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
WORDS = [(i, 5 * i + 1, 3 * i + 5, 7 * i)[i // 16] % 16 for i in range(64)]
"""The word of the message that each of MD5's steps adds, by RFC 1321."""
_SALT, _REDONE = 0x5EA7B0A7, 16


def _digest(counter: int) -> bytes:
    return hashlib.md5(struct.pack("<2I", counter, _SALT), usedforsecurity=False).digest()


def _folded(counter: int) -> int:
    return int(sum(struct.unpack("<4I", _digest(counter))))


def _addends(sought: int) -> Array:
    """What each step adds apart from the counter, and then what turns the sum of the state into the distance."""
    message = {1: _SALT, 2: 0x80, 14: 64}  # after the key come a one bit and the length
    steps = [int(2**32 * abs(math.sin(i + 1))) + message.get(word, 0) for i, word in enumerate(WORDS)]
    return np.array([each % 2**32 for each in (*steps, sum(START) - sought)], np.uint32)


def pose(options: Md5Options) -> Case:
    keys = resolved(options.keys)
    runs = math.ceil(keys / RUN)

    def report(counter: int, sought: int) -> int:
        return (_folded(counter) - sought) % 2**32 // RUN * RUN + counter % RUN

    def nearest(run: int, sought: int) -> int:
        return min(report(counter, sought) for counter in range(run * RUN, min((run + 1) * RUN, keys)))

    # Once in 500 times an earlier key of its run would share the top 20 bits, and hide it.
    secrets = map(int, random().integers(0, keys, 10))
    secret = next(each for each in secrets if nearest(each // RUN, _folded(each)) == each % RUN)
    sought, digest = _folded(secret), _digest(secret)
    redone = {run: nearest(run, sought) for run in {runs - 1, *random(1).integers(0, runs, _REDONE).tolist()}}

    def judge(output: Array) -> Check:
        named = {RUN * run + word % RUN: word for run, word in enumerate(output.tolist())}
        wrong = sum(word != redone.get(key // RUN, report(key, sought)) or key >= keys for key, word in named.items())
        is_found = any(word < RUN and _digest(key) == digest for key, word in named.items())
        detail = f"the key was {'not ' * (not is_found)}found, and hashlib refutes {wrong:,} of {runs:,} runs"
        return Check(passed=is_found and not wrong, detail=detail)

    return Case([_addends(sought)], [Blank((runs,), np.uint32)], remembering(judge))
