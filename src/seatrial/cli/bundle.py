"""`seatrial bundle`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seatrial.cli.common import RESULTS, Json, Results, leave, print_json, say

if TYPE_CHECKING:
    from seatrial.exchange.receive import Bundle

app = typer.Typer(help="Send results to another site, and take theirs in.", no_args_is_help=True, rich_markup_mode=None)

File = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A file from `seatrial bundle create`.")]
KeyFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The private key. By default ~/.config/seatrial/signing.key."),
]
Trust = Annotated[list[Path] | None, typer.Option(metavar="KEY.pub", help="Trust this key too, for this command.")]
Untrusted = Annotated[bool, typer.Option("--untrusted", help="Take it although no trusted key signed it.")]
Version = Annotated[
    str | None,
    typer.Argument(metavar="[CAMPAIGN[/v0001]]", help="By default the latest version of the only campaign."),
]


def _signed_by(bundle: "Bundle") -> str:
    return {
        "trusted": f"signed by the trusted key '{bundle.trusted_as}' ({bundle.signer})",
        "unknown": f"signed by an UNKNOWN key ({bundle.signer})",
        "unsigned": "signed by NOBODY",
    }[bundle.trust]


def _described(bundle: "Bundle") -> dict[str, object]:
    about = bundle.manifest.model_dump(include={"site", "campaign", "version", "seatrial", "kept"})
    return {"intact": True, "signature": bundle.trust, "signer": bundle.signer, "trusted_as": bundle.trusted_as} | about


def opened(file: Path, trust: list[Path] | None, untrusted: bool, as_json: bool) -> "Bundle":
    """Ends the command with 1 if the bundle is not intact, and with 3 if it lacks the trust that was asked for."""
    from seatrial.exchange import receive
    from seatrial.exchange.archive import Damaged

    try:
        bundle = receive.verify(file, trust or ())
    except Damaged as error:
        say([error], stderr=True)
        if as_json:
            print_json({"intact": False, "signature": None, "error": str(error)})
        leave(1)
    if bundle.trust != "trusted" and not untrusted:
        how = "Get the sender's .pub file by another way and `seatrial bundle trust` it" if bundle.signer else ""
        error_text = (
            f"{file} is intact, but {_signed_by(bundle)}, so anyone could have made it. It was not used. "
            f"{how or 'Ask for a signed one'}, or take it as it is with --untrusted."
        )
        say([error_text], stderr=True)
        if as_json:
            print_json(_described(bundle) | {"error": error_text})
        leave(3)
    return bundle


@app.command()
def keygen(key: KeyFile = None, as_json: Json = False) -> None:
    """Make the key that signs this site's bundles."""
    from seatrial.exchange import keys

    key = key or keys.usual_key()
    public, fingerprint = keys.generate(key)
    if as_json:
        print_json({"private_key": key, "public_key": public, "fingerprint": fingerprint})
    else:
        print(f"Wrote {key}, which only you can read. Keep it, and give other sites {public}\n{fingerprint}")


@app.command("trust")
def trust_key(
    file: Annotated[Path, typer.Argument(metavar="KEY.pub", help="A sender's public key.")],
    name: Annotated[str, typer.Argument(help="What to call it, such as the sender's site.")],
    as_json: Json = False,
) -> None:
    """Trust the bundles that a key signs. Compare its fingerprint with the sender first."""
    from seatrial.exchange import keys, places

    kept, fingerprint = keys.trust(file, places.named("NAME", name))
    if as_json:
        print_json({"name": name, "public_key": kept, "fingerprint": fingerprint})
    else:
        print(f"{fingerprint} is trusted as '{name}'. To undo that, delete {kept}")


@app.command()
def create(
    version: Version = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default SITE-CAMPAIGN-v0001.zip.")] = None,
    key: KeyFile = None,
    unsigned: Annotated[bool, typer.Option("--unsigned", help="Do not sign it.")] = False,
    site: Annotated[str | None, typer.Option(help="The site to send it as. By default the config's.")] = None,
    keep_names: Annotated[bool, typer.Option("--keep-names", help="Keep host names, serials and UUIDs.")] = False,
    keep_prices: Annotated[bool, typer.Option("--keep-prices", help="Keep the nodes' prices.")] = False,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Pack a version of a campaign into one signed file, with nothing private in it."""
    from seatrial.exchange import keys, materials, places, send
    from seatrial.model.base import InputError

    if unsigned and key:
        raise InputError("--key signs, and --unsigned does not. Give one of them.")
    site = None if site is None else places.named("--site", site)
    folder = places.find_version(results, version)
    kept = ["names"] * keep_names + ["prices"] * keep_prices
    made = send.create(folder, None if unsigned else keys.read_private(key or keys.usual_key()), kept, site)
    about = made.manifest
    output = output or Path(f"{about.site}-{about.campaign}-{about.version}.zip")
    places.write_output(output, made.content)
    say(made.warnings, stderr=True)
    signer = about.signer and keys.fingerprint(about.signer)
    if as_json:
        facts = {"bundle": output, "sha256": materials.sha256(made.content), "signer": signer, "verdict": made.verdict}
        print_json(
            facts | about.model_dump(include={"site", "campaign", "version", "kept"}) | {"warnings": made.warnings}
        )
    else:
        names = "as they are" if keep_names else "pseudonyms"
        print(f"Wrote {output}: {about.campaign} {about.version} ({made.verdict}), signed by {signer or 'nobody'}.")
        print(f"Host names, serials and UUIDs are {names}. It is a ZIP file, so you can look before you send it.")


@app.command()
def verify(file: File, trust: Trust = None, as_json: Json = False) -> None:
    """Say whether a bundle is intact and who signed it. Exit 0: trusted; 3: unknown or unsigned; 1: not intact."""
    bundle = opened(file, trust, True, as_json)
    about, records = bundle.manifest, len(bundle.contents.records)
    if as_json:
        print_json(_described(bundle) | {"records": records})
    else:
        claim = f"It says that it is {about.campaign} {about.version} of the site {about.site}, with {records} records."
        say([f"{file} is intact, and {_signed_by(bundle)}.", claim])
    leave(0 if bundle.trust == "trusted" else 3)


@app.command()
def add(
    file: File,
    site: Annotated[str | None, typer.Option("--as", metavar="SITE", help="In place of the sender's own name.")] = None,
    trust: Trust = None,
    untrusted: Untrusted = False,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Verify a bundle, and keep its results under the sender's site."""
    from seatrial.exchange import places, receive

    bundle = opened(file, trust, untrusted, as_json)
    added, campaign = receive.add(bundle, results, site and places.named("--as", site)), bundle.manifest.campaign
    if as_json:
        outcome = {"site": added.site, "added": added.records, "version": added.version, "verdict": added.verdict}
        print_json(_described(bundle) | {"records": len(bundle.contents.records)} | outcome)
    else:
        say(
            [
                f"{file} is intact, and {_signed_by(bundle)}.",
                f"{added.records} of its {len(bundle.contents.records)} records are new. Its verdict: {added.verdict}.",
                f"Tables and report: {added.version / 'report.html'}",
                f"Compare with: seatrial compare site={added.site} {campaign}",
            ]
        )
