"""A site that has sent a bundle, and one that receives it."""

from types import SimpleNamespace

import pytest
from support.sites import NBODY, members, publish, seatrial


@pytest.fixture(scope="session")
def north(tmp_path_factory):
    root = tmp_path_factory.mktemp("north")
    for name in ("north", "stranger"):
        seatrial("bundle", "keygen", "--key", root / f"{name}.key")
    made = SimpleNamespace(results=root / "results", key=root / "north.key", stranger=root / "stranger.key")
    publish(made.results, NBODY)
    made.bundle = root / "north.zip"
    seatrial("bundle", "create", "--results", made.results, "--key", made.key, "-o", made.bundle)
    made.files = members(made.bundle)
    made.record = next(name for name in made.files if name.startswith("records/"))
    return made


@pytest.fixture(autouse=True)
def south(tmp_path, monkeypatch, north):
    """The receiver, who trusts north."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    (tmp_path / "south").mkdir()
    monkeypatch.chdir(tmp_path / "south")
    seatrial("bundle", "trust", north.key.with_suffix(".pub"), "north")
    return tmp_path / "south/results"
