"""Input and output that a full disk, a closed terminal or `| head` cannot spoil."""

import ctypes
import errno
import io
import os
import sys
from typing import IO, Any

_MFD_CLOEXEC = 1


def in_memory(content: bytes = b"") -> IO[bytes]:
    """A file that needs no disk and leaves nothing behind. `os.memfd_create` is missing from conda-forge's Pythons."""
    if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(b"seatrial", _MFD_CLOEXEC)) < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    file = os.fdopen(descriptor, "w+b")
    file.write(content)
    file.seek(0)
    return file


class _Forgiving(io.FileIO):
    is_needed = False

    def write(self, data: Any) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            if self.is_needed and error.errno not in (errno.EPIPE, errno.EIO):
                self.is_needed = False  # once, or the flush at exit would fail too and change the exit code
                raise OSError(error.errno, error.strerror, "standard output") from None
            return len(data)


def forgive(name: str, is_needed: bool = False) -> None:
    """Drop what `sys.<name>` cannot write. Where it `is_needed`, only a reader that has gone is no error."""
    if (stream := getattr(sys, name)) and stream is getattr(sys, f"__{name}__"):
        stream.flush()
        raw = _Forgiving(stream.fileno(), "w", closefd=False)
        raw.is_needed = is_needed
        setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, "replace", line_buffering=True))


def forgive_lost_readers() -> None:
    """For a command: progress that cannot be shown must not cost a record or an exit code."""
    forgive("stdout", is_needed=True)
    forgive("stderr")
