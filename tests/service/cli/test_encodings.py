"""`ringd response --encoding`, from the files to the table of results."""

import csv

import numpy as np
import pytest

from tests.service.geometry.shapes import box, obj


@pytest.fixture
def respond(ringd, daemon, tmp_path):
    def run(*more):
        walls = np.concatenate(list(box((4, 3, 2.5)).values()))
        (tmp_path / "room.obj").write_bytes(obj({"墙壁": walls}).decode().encode("gbk"))
        (tmp_path / "ears.csv").write_text("name,x,y,z\n座位,3,2,1.2\n", "gbk")
        files = tmp_path / "room.obj", "--materials", tmp_path / "walls.csv", "--receiver", tmp_path / "ears.csv"
        flags = "--unit=m", "--source=1,1,1.3", "--max-frequency=100", "--duration=0.1", f"--url={daemon.url}"
        return ringd("response", *files, *flags, "--out", tmp_path / "out", *more)

    return run


@pytest.mark.parametrize("table_encoding", ["gbk", "utf-8"])
def test_the_mesh_and_the_tables_are_read_in_the_encoding(respond, tmp_path, table_encoding):
    (tmp_path / "walls.csv").write_text("墙壁,0.3\n", table_encoding)
    result = respond("--encoding=gbk")
    assert result.status == 0, result.err
    with (tmp_path / "out/acoustics.csv").open(encoding="utf-8") as file:
        assert {row["receiver"] for row in csv.DictReader(file)} == {"座位"}


def test_an_unknown_encoding_is_rejected(respond):
    result = respond("--encoding=chinese-simplified")
    assert result.status == 2 and "--encoding" in result.err
