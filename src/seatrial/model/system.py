"""What a probe learns about a machine. A field that could not be read is None, with its reason in `unknown`."""

from datetime import datetime
from typing import Literal

from seatrial.model.base import Frozen

HIDDEN = "other GPUs"
"""In a host's `unknown`, those that the probe was told to leave out."""


class Image(Frozen):
    """The container image that jobs run in."""

    runtime: Literal["apptainer", "docker"]
    flavour: str | None = None
    recipe: str | None = None
    """A digest of what the image was built from. None for a ready image."""
    digest: str


class Host(Frozen):
    hostname: str
    cpu: str | None = None
    architecture: str
    cores: tuple[int, ...]
    """The logical CPUs that the process may use."""
    physical_cores: tuple[int, ...]
    """One logical CPU for each physical core among `cores`."""
    cpu_quota: float | None = None
    """The cgroup's limit in CPUs, where there is one."""
    sockets: int | None = None
    simd: str | None = None
    """The widest vector extension: avx512, avx2, avx, sse2, sve or neon."""
    max_clock_mhz: float | None = None
    governor: str | None = None
    cache: int | None = None
    """Bytes in the last-level caches of `cores`."""
    memory: int
    """Total bytes, or the cgroup's limit where that is lower."""
    board: str | None = None
    bios: str | None = None
    os: str | None = None
    kernel: str
    hypervisor: str | None = None
    """'none' on bare metal."""
    image: Image | None = None
    environment: dict[str, str] = {}
    """Variables that steer threads, BLAS and CUDA."""
    unknown: dict[str, str] = {}


class Gpu(Frozen):
    """A whole card, or one MIG slice of a card."""

    name: str
    """gpu:2 for the card that nvidia-smi calls 2; gpu:2.0 for its first slice."""
    uuid: str
    card_uuid: str
    """Equal to `uuid` unless this is a slice."""
    model: str | None = None
    serial: str | None = None
    pci: str | None = None
    pcie_generation: int | None = None
    """The best that the card and its slot allow together. None for a GPU that reaches its host another way."""
    pcie_width: int | None = None
    nvlinks: int | None = None
    """Links that are up."""
    memory: int | None = None
    usable_memory: int | None = None
    """Less what the driver keeps, which on a vGPU is much, and less the shares of slices that have the same memory."""
    card_memory: int | None = None
    """For a slice, its whole card's."""
    capability: str | None = None
    cuda_cores: int | None = None
    near_cores: tuple[int, ...] | None = None
    vbios: str | None = None
    driver: str | None = None
    cuda: str | None = None
    power_limit_w: float | None = None
    max_clock_mhz: int | None = None
    clock_setting_mhz: int | None = None
    memory_clock_setting_mhz: int | None = None
    ecc: bool | None = None
    mig: bool | None = None
    virtualisation: Literal["bare metal", "passthrough", "vgpu", "vgpu host"] | None = None
    licensed: bool | None = None
    """Whether a vGPU holds its licence."""
    unknown: dict[str, str] = {}

    def is_named(self, word: str) -> bool:
        """Whether `word` is this GPU's name, its card's, or the start of either's UUID."""
        word = word.lower()
        by_uuid = len(word) > 4 and any(uuid.lower().startswith(word) for uuid in (self.uuid, self.card_uuid))
        return by_uuid or word in (self.name, self.name.partition(".")[0])


class Obstacle(Frozen):
    """Why a GPU that is there cannot be measured."""

    device: str
    pci: str | None = None
    cause: str
    remedy: str


class System(Frozen):
    """One probe of one node."""

    probed_at: datetime
    boot_id: str | None
    host: Host
    gpus: tuple[Gpu, ...]
    obstacles: tuple[Obstacle, ...]
    software: dict[str, str]
    """The version of Python and of each installed package."""
    code: dict[str, str]
    """A digest of each workload's source, and of the measuring code that they share."""

    def devices(self, node: str) -> list["Device"]:
        return [Device(node=node, host=self.host, gpu=gpu) for gpu in (None, *self.gpus)]


class Device(Frozen):
    """A node's CPUs as a whole, or one of its GPUs."""

    node: str
    host: Host
    gpu: Gpu | None = None

    @property
    def name(self) -> str:
        return self.gpu.name if self.gpu else "cpu"

    @property
    def model(self) -> str:
        return (self.gpu.model if self.gpu else self.host.cpu) or "unknown"

    @property
    def memory(self) -> int:
        """Total bytes. A GPU that reports no memory of its own shares the host's."""
        return (self.gpu and self.gpu.memory) or self.host.memory

    @property
    def usable_memory(self) -> int:
        """The bytes that a problem may be sized for. A GPU that shares the host's memory leaves half to the host."""
        if not self.gpu:
            return self.host.memory
        return min(filter(None, (self.gpu.usable_memory, self.gpu.memory)), default=self.host.memory // 2)

    @property
    def identity(self) -> str:
        """What a fault stays with."""
        return self.gpu.card_uuid if self.gpu else f"cpu@{self.host.hostname}"

    def is_named(self, word: str) -> bool:
        """Whether `word` is this device's kind (cpu or gpu), name or UUID."""
        return word == "gpu" or self.gpu.is_named(word) if self.gpu else word == "cpu"
