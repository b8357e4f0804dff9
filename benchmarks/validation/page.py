"""The page that the validation is published on."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/reference/validation.md"
PLOTS = PAGE.with_suffix("")


def rewrite(tables):
    """Put each table between the comment that has its name and the next `<!-- end -->`."""
    text = PAGE.read_text("utf-8")
    for name, table in tables.items():
        text = re.sub(rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", f"\n{table}\n\n", text, count=1)
    PAGE.write_text(text, "utf-8")
