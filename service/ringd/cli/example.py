"""`ringd example`."""

from pathlib import Path
from typing import Annotated

import typer

from .output import printable, warn


def example(
    out: Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="The folder to write to.")] = Path(
        "ringd-example"
    ),
) -> None:
    """Write the input files that the manual uses: a studio, a classroom and a dry sound.

    A file that is there already is kept.
    """
    from ringd.example import input_files

    from .demo import music

    for name, content in (input_files() | {Path("music.wav"): music.wav()}).items():
        path = out / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        elif path.read_bytes() != content:
            warn([f"{path} differs from the example, and was kept"])
        print(printable(str(path)))
