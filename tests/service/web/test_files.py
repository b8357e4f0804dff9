"""The page's files, and the route that it learns positions from. None of this needs a browser."""

import pytest

from ringd_client.models import Sine
from tests.wire import assert_problem


@pytest.mark.parametrize(
    ("path", "media_type"),
    [
        ("/", "text/html"),
        ("/docs", "text/html"),
        ("/favicon.ico", "image/svg+xml"),
        ("/static/main.js", "text/javascript"),
        ("/static/figures.json", "application/json"),
        ("/static/swagger-ui.css", "text/css"),
    ],
)
def test_a_file_comes_with_its_type_and_a_strict_policy(http, path, media_type):
    response = http.get(path)
    policy = response.headers["Content-Security-Policy"]
    assert response.headers["Content-Type"].startswith(media_type)
    assert "default-src 'none'" in policy
    assert not any(word in policy for word in ("unsafe", "http", "*"))
    assert http.head(path).headers["Content-Length"] == str(len(response.content))
    assert http.get(path, headers={"If-None-Match": response.headers["ETag"]}).status_code == 304


@pytest.mark.parametrize("path", ["missing.js", "css", "..%2Fsettings.py", "%00", "a" * 5000])
def test_nothing_else_is_served(http, path):
    assert_problem(http.get(f"/static/{path}"), 404)


def test_places_follow_moves(client):
    receivers = [{"name": "a", "cell": [0, 1, 2]}, {"name": "b", "position": [0.31, 0.42, 0.53]}]
    room = client.create_simulation(size=(1, 1, 1), cell_size=0.1, receivers=receivers)
    room.set_source("s", Sine(frequency=50), position=(0.5, 0.5, 0.5))
    room.move_source("s", position=(0.22, 0.33, 0.44))
    room.move_receiver("b", position=(0.9, 0.1, 0.77))
    places = room.places()
    assert [(each.name, each.position) for each in places.sources] == [("s", (0.22, 0.33, 0.44))]
    assert [each.position for each in places.receivers] == [(0.05, 0.15, 0.25), (0.9, 0.1, 0.77)]
