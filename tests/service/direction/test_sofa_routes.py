"""Uploading, listing, deleting and keeping SOFA files."""

import pytest

from ringd.direction.sofa.importer import read_sofa
from ringd.errors import NotFound
from ringd.limits import Limits
from ringd.store import Store
from ringd.store.records import Record
from ringd_client import AsyncClient
from tests.service.direction.sofa_files import SMALL_HEAD, head, loudspeaker, measured_head
from tests.service.store.lives import Lives
from tests.wire import assert_problem, ok


def test_a_file_is_described_listed_and_deleted(http):
    created = ok(http.post("/v1/sofas?name=KEMAR", content=measured_head("kemar").read_bytes()), 201)
    path = f"/v1/sofas/{created['id']}"
    facts = [created[key] for key in ("name", "conventions", "directions", "channels", "sample_rate")]
    assert facts == ["KEMAR", "SimpleFreeFieldHRIR", 710, 2, 44_100]
    assert ok(http.get(path)) == created == ok(http.get("/v1/sofas"))["items"][-1]
    assert http.delete(path).status_code == 204
    for method in "GET", "DELETE":
        assert_problem(http.request(method, path), 404, created["id"])


async def test_the_async_client_uploads_a_path(daemon, tmp_path):
    (tmp_path / "box.sofa").write_bytes(loudspeaker())
    async with AsyncClient(daemon.url) as client:
        info = await client.upload_sofa(tmp_path / "box.sofa")
        assert (info.directions, info.channels, info.sample_rate) == (6, 1, None)
        assert await client.sofa(info.id) == info and await client.sofas(after=info.id) == []
        await client.delete_sofa(info.id)
        assert info not in await client.sofas()


@pytest.mark.parametrize(
    ("file", "status", "words"),
    [(b"", 422, "empty"), (SMALL_HEAD[:-1], 422, "cut short"), (head({"Data.Delay": [[0, 10**5]]}), 413, "1 s")],
    ids=["empty", "broken", "too long"],
)
def test_a_bad_file_is_not_stored(http, file, status, words):
    before = ok(http.get("/v1/sofas"))
    assert_problem(http.post("/v1/sofas", content=file), status, words)
    assert ok(http.get("/v1/sofas")) == before


async def test_a_deleted_file_stays_for_its_users_across_a_restart(tmp_path):
    store = Store(tmp_path, Limits())
    id = (await store.sofas.add(read_sofa(SMALL_HEAD), None, None)).id
    await store.records.add(Record("kept", "simulation", "cpu", '{"mesh": null}', "{}", "{}"), None)
    first, second = [await store.sofas.patterns([id], user) for user in ("kept", "half created")]
    assert first[id] is second[id]
    await store.sofas.delete(id)
    store.close()

    store = Store(tmp_path, Limits())
    await store.recover()
    assert (await store.sofas.patterns([id], "kept"))[id].channels == ("left", "right")
    for user in None, "half created":
        with pytest.raises(NotFound, match="hrtf"):
            await store.sofas.patterns([id], user)
    await store.sofas.release_all("kept")
    assert not list(tmp_path.glob("sofas/*"))
    store.close()


@pytest.mark.slow
def test_files_and_their_keys_outlast_a_kill(tmp_path):
    with Lives(tmp_path) as lives:
        http, once = lives.http, {"Idempotency-Key": "once"}
        kept, deleted = (ok(http.post("/v1/sofas", content=SMALL_HEAD, headers=each), 201) for each in (once, {}))
        http.delete(f"/v1/sofas/{deleted['id']}").raise_for_status()
        lives.kill()
        (tmp_path / f"sofas/{'b' * 16}.draft").touch()
        lives.start()

        assert ok(http.post("/v1/sofas", content=SMALL_HEAD, headers=once), 201) == kept
        assert ok(http.get("/v1/sofas"))["items"] == [kept]
        [file] = tmp_path.glob("sofas/*")
        file.write_bytes(file.read_bytes()[:-100])
        assert_problem(http.get(f"/v1/sofas/{kept['id']}"), 409, "is lost")
