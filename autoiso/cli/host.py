"""Checking the host."""

import typer

from autoiso.cli.terminal import Json, require_host, show_json, show_table
from autoiso.inspection import doctor as probes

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
        show_table(rows, {probes.OK: "green", probes.WEAKER: "yellow", probes.FAILED: "red"})
    raise typer.Exit(any(finding.result == probes.FAILED for finding in findings))
