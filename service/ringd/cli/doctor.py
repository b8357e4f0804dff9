"""`ringd doctor`."""

import json
from typing import Annotated

import typer
from rich.text import Text

from .output import console, printable


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Check that this machine's GPUs are usable, and say how to fix them if not.

    It needs no daemon, and exits with 1 if a check fails.
    """
    from ringd_kernels.diagnosis import diagnose, gpu_present

    findings = diagnose()
    if as_json:
        print(json.dumps({"items": [{"ok": it.ok, "what": it.what, "mend": it.fix} for it in findings]}))
    else:
        terminal = console()
        for finding in findings:
            verdict = ("ok    ", "green") if finding.ok else ("FAIL  ", "bold red")
            terminal.print(Text.assemble(verdict, printable(finding.what)))
            if finding.fix:
                terminal.print(f"      {finding.fix}")
        if not gpu_present():
            terminal.print("Without a GPU, ringd runs on the CPU.")
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)
