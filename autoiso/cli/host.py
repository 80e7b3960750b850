"""Checking the host."""

import typer

from autoiso.cli.options import Json
from autoiso.cli.terminal import paint, require_host, show_json, show_table
from autoiso.host import doctor as probes
lazy from autoiso.host.verify import run as verifier
lazy from autoiso.host.verify import throwaway

app = typer.Typer()


@app.command()
def doctor(as_json: Json = False) -> None:
    """Probe what autoiso needs of this host, and print the fix for what is missing."""
    require_host("doctor")
    findings = probes.examine()
    if as_json:
        show_json([finding._asdict() for finding in findings])
    else:
        rows = []
        for finding in findings:
            rows.append([finding.result, finding.check, finding.detail])
            rows += [["", "", line] for line in finding.fix.splitlines()]
        show_table(rows, dict.fromkeys(map(str, probes.Result), "yellow") | {probes.OK: "green", probes.FAILED: "red"})
    raise typer.Exit(any(finding.result == probes.FAILED for finding in findings))


@app.command()
def verify(as_json: Json = False) -> None:
    """Prove each boundary on this machine, with throwaway folders and dummy secrets."""
    require_host("verify")
    colours = {throwaway.PASSED: "green", throwaway.NOT_TESTABLE: "yellow", throwaway.FAILED: "red"}
    rows = []
    for row in verifier.rows():
        rows.append(row)
        if not as_json:
            progress = f"{len(rows):2}/{len(verifier.NAMES)}"
            result = paint(f"{row.result:12}", colours[row.result])
            typer.echo(f"{progress}  {result}  {row.check:24}  {paint(row.reason)}")
    if as_json:
        show_json([row._asdict() for row in sorted(rows, key=lambda row: verifier.NAMES.index(row.check))])
    raise typer.Exit(any(row.result == throwaway.FAILED for row in rows))
