"""A site's results made up in this process, its bundles taken apart, and the commands run without a new process."""

import io
import json
import sys
import zipfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from types import SimpleNamespace
from unittest import mock

from support.simulation import nodes, simulate

from seatrial import cli
from seatrial.analysis import versions
from seatrial.analysis.judge import judge
from seatrial.campaign import store
from seatrial.exchange import archive, keys, materials, rebuild, snapshot

NBODY = {"nodes": nodes("n[1-2]"), "workloads": {"nbody": {"bodies": 4096}}}


def seatrial(*arguments, code=0):
    out, err = io.StringIO(), io.StringIO()
    ended = 0
    with (
        mock.patch.object(sys, "argv", ["seatrial", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.StringIO()),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as leaving:
            ended = leaving.code
    said = SimpleNamespace(text=out.getvalue() + err.getvalue(), json=None)
    assert ended == code, said.text
    assert "Traceback" not in said.text
    with suppress(ValueError):
        said.json = json.loads(out.getvalue())
    return said


def publish(results, config, edit=lambda record: record, replan=lambda plan: plan, interrupted=False, **settings):
    """A simulated campaign, stored and published as a run would."""
    results.mkdir(parents=True, exist_ok=True)
    campaign, plans, records, now = simulate(results, {"site": "north"} | config, **settings)
    for key, attempts in records.attempts.items():
        records.attempts[key] = list(map(edit, attempts))
        for record in records.attempts[key]:
            store.put(store.record_file(results, key, record.attempt), record)
    judgement = judge(campaign, list(map(replan, plans)), records, now, interrupted=interrupted)
    (draft := results / ".draft").mkdir()
    snapshot.keep(judgement, records, draft)
    rebuild.write_version(store.read(snapshot.Snapshot, draft / snapshot.SNAPSHOT), judgement, draft)
    version = versions.publish(results / campaign.config.campaign, draft, judgement, versions.identify(judgement))
    versions.point_latest_at(version)
    return version


def bundle_of(north, tmp_path, config, name="other", **settings):
    publish(tmp_path / name, NBODY | config, **settings)
    seatrial("bundle", "create", "--results", tmp_path / name, "--key", north.key, "-o", tmp_path / f"{name}.zip")
    return tmp_path / f"{name}.zip"


def members(bundle):
    with zipfile.ZipFile(bundle) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as made:
        for name, content in files.items():
            made.writestr(name, content)
    return path


def resigned(path, files, key, **changes):
    """What the holder of `key` could make of these members."""
    private, files = keys.read_private(key), dict(files)
    described = json.loads(files.pop(archive.MANIFEST))
    del files[archive.SIGNATURE]
    described |= {"signer": keys.public_half(private), "files": {k: materials.sha256(v) for k, v in files.items()}}
    text = json.dumps(described | changes).encode()
    return zipped(path, files | {archive.MANIFEST: text, archive.SIGNATURE: private.sign(text)})


def edited(files, name, change):
    document = json.loads(files[name])
    change(document)
    return files | {name: json.dumps(document).encode()}


def everything_in(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def readable(bundle):
    """Each member as text, Parquet's included."""
    import pyarrow.parquet

    return {
        name: str(pyarrow.parquet.read_table(io.BytesIO(content)).to_pydict())
        if name.endswith(".parquet")
        else content.decode(errors="replace")
        for name, content in members(bundle).items()
    }
