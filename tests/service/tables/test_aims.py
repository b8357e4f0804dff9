"""The types and directions in tables of positions."""

import pytest

from ringd.tables.aims import Aim, Angles, Type
from ringd.tables.positions import read_places
from ringd.tables.rows import TableError

HEAD, BACK = Type("binaural"), (-1, 0.5, 0)


@pytest.mark.parametrize(
    ("content", "aim"),
    [
        ("name,x,y,z,type,facing\ndesk,3,2,1.2,binaural,-1 0.5 0\n", Aim(HEAD, BACK)),
        ('Name,Mic type,Direction,X,Y,Z\ndesk,Binaural,"(-1, 0.5, 0)",3,2,1.2\n', Aim(HEAD, BACK)),
        ("name;x;y;z;type;facing\ndesk;3;2;1,2;binaural;−1 0,5 0\n", Aim(HEAD, BACK)),
        ("name\tx\ty\tz\tfacing\tup\ndesk\t3\t2\t1.2\t-1,0.5,0\t0,0,1\n", Aim(None, BACK, (0, 0, 1))),
        ("name,facing_x,facing_y,facing_z,x,y,z\ndesk,-1,0.5,0,3,2,1.2\n", Aim(None, BACK)),
        ("name,x,y,z,dirY,dirX,up x,up y,up z\ndesk,3,2,1.2,0.5,-1,,1,\n", Aim(None, BACK, (0, 1, 0))),
        ("name,x (cm),y (cm),z (cm),x facing,y facing\ndesk,300,200,120,-1,0.5\n", Aim(None, BACK)),
        ("name x y z type facing\ndesk 3 2 1.2 figure-of-eight -Y\n", Aim(Type("figure8"), (0, -1, 0))),
        ("name,x,y,z,Azimuth (°),Elevation (deg)\ndesk,3,2,1.2,90°,-10\n", Aim(None, Angles(90, -10))),
        ("name,x,y,z,type,order,facing\ndesk,3,2,1.2,Ambisonics,3,stage\n", Aim(Type("ambisonic", 3), "stage")),
        ("name,x,y,z,type,order,hrtf\ndesk,3,2,1.2,cardioid,17,n/a\n", Aim(Type("cardioid"))),
        ("name;x;y;z;type;directivity\ndesk;3;2;1,2;source;piston 0,08\n", Aim(Type("piston", 0.08))),
        ("name,x,y,z,elevation,angle\ndesk,3,2,1.2,40,90\n", Aim(unread="angle")),
        ("name,x,y,z,azimuth (rad)\ndesk,3,2,1.2,1.57\n", Aim(unread="azimuth (rad)")),
        ('{"name": "desk", "position": [3, 2, 1.2], "type": ""}', Aim()),
        ("name,x,y,z,type\ndesk,3,2,1.2,ｂｉｎａｕｒａｌ\n", Aim(HEAD)),
        ("name,east x,north y,up z\ndesk,3,2,1.2\n", Aim()),
        ('[{"name": "desk", "position": [3, 2, 1.2], "type": "binaural", "facing": [-1, 0.5, 0]}]', Aim(HEAD, BACK)),
        ('{"desk": {"position": [3, 2, 1.2], "directivity": {"piston": 0.08}}}', Aim(Type("piston", 0.08))),
    ],
)
def test_they_may_be_written_in_many_ways(saved, content, aim):
    assert read_places(saved(content), warn=pytest.fail) == [("desk", (3, 2, 1.2), aim)]


def test_files_are_beside_the_table_and_types_are_not_names(saved, tmp_path):
    first, second = read_places(saved("type,hrtf,x,y,z\nheads/a.SOFA,,3,2,1\n,b.sofa,3,2,1\n"), warn=pytest.fail)
    assert (first.name, first.aim.type) == ("", Type("sofa", file=tmp_path / "heads/a.SOFA"))
    assert (second.name, second.aim.type) == ("", Type("binaural", file=tmp_path / "b.sofa"))


@pytest.mark.parametrize(
    "content", ["name,x,y,z,type\ndesk,3,2,1,B&K 4189\n", '{"position": [3, 2, 1], "type": "B&K"}']
)
def test_types_of_which_none_is_known_are_notes(saved, content):
    warnings = []
    assert [place.aim for place in read_places(saved(content), warn=warnings.append)] == [Aim()]
    assert "is taken as notes, since 'B&K" in warnings[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,x,y,z,type\na,3,2,1,omni\nb,3,2,1,cardiod\n", "line 3: the type 'cardiod' should be"),
        ("name,x,y,z,facing,type\na,3,2,1,1,0,0,binaural\n", "line 2: .*write a direction with spaces"),
        ("name,x,y,z,type,hrtf\na,3,2,1,cardioid,a.sofa\n", "line 2: an hrtf is for the type binaural"),
        ("name,x,y,z,type,order\na,3,2,1,ambisonic:2,3\n", "line 2: the order '3'"),
        ("name,x,y,z,type,directivity\na,3,2,1,talker,cardioid\n", "line 2: it has two types"),
        ("name,x,y,z,facing,azimuth\na,3,2,1,+y,90\n", "line 2: it has both"),
        ("a,3,2,1,binaural\n", "line 1: .*need a header"),
        (
            '[{"x": 3, "y": 2, "z": 1, "type": "omni"}, {"name": "b", "position": [3, 2, 1], "type": 8}]',
            "'b': the type",
        ),
    ],
)
def test_what_is_unclear_is_rejected(saved, content, words):
    with pytest.raises(TableError, match=words):
        read_places(saved(content))
