from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def saved(tmp_path):
    """Give the path of a sample by its name, or of a new file with this content."""

    def save(content):
        if content in {path.name for path in SAMPLES.iterdir()}:
            return SAMPLES / content
        (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "table"

    return save
