"""The client against a scripted server on loopback, for answers that a real one rarely gives."""

from __future__ import annotations

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from capsched.runtime.kubernetes.client import api as api_module
from capsched.runtime.kubernetes.client.api import ApiError, Status, connect, persist
from capsched.runtime.kubernetes.client.credentials import Credentials
from capsched.runtime.kubernetes.client.lease import Lease, LeaseLost
from capsched.runtime.kubernetes.client.watch import Watch
from capsched.runtime.kubernetes.objects import Node, Object, Pod


@pytest.fixture
def pauses(monkeypatch):
    """What the client would have waited, in seconds. It does not."""
    pauses, pause = [], ApiError.pause
    monkeypatch.setattr(ApiError, "pause", lambda *call: pauses.append(pause(*call)) or 0)
    return pauses


@asynccontextmanager
async def scripted(*answers):
    """Gives the client, the requests so far, and an event for the end of the script."""
    left, requests = list(answers), []
    ended = asyncio.Event()

    async def answer(request):
        requests.append(request)
        if not left:
            ended.set()
            await asyncio.Event().wait()
        return left.pop(0)

    async with RawTestServer(answer, host="127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.port}"
        async with connect(Credentials(lambda settings: setattr(settings, "host", url))) as api:
            yield api, requests, ended


def named(name, version="1", uid=None):
    return {"metadata": {"name": name, "uid": uid or name, "resourceVersion": version}}


def page(version, *items, more=""):
    metadata = {"resourceVersion": version, "continue": more}
    return web.json_response({"metadata": metadata, "items": items})


def changes(*events):
    return web.Response(
        text="".join(json.dumps({"type": t, "object": o}) + "\n" for t, o in events)
    )


async def fetch(*answers):
    async with scripted(*answers) as (api, requests, _):
        await persist(lambda: api.get("/thing", Object))
        return requests


def test_it_backs_off_on_429_and_5xx_and_for_as_long_as_it_is_told(pauses):
    busy = web.Response(status=429, text="slow down", headers={"Retry-After": "7"})
    broken = [web.Response(status=status) for status in (500, 502, 503)]
    asyncio.run(fetch(busy, *broken, web.json_response(named("a"))))
    assert pauses[0] == 7
    assert 0.2 <= pauses[1] <= pauses[2] <= pauses[3] <= 1.6


def test_a_pause_has_a_limit():
    assert ApiError(Status()).pause(10**6) <= api_module._LONGEST_PAUSE


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, {"message": "no"}),
        (429, {"message": "no", "details": {"causes": [{"reason": "DisruptionBudget"}]}}),
    ],
)
def test_a_refusal_is_not_repeated(status, body):
    with pytest.raises(ApiError, match=r"^no$"):
        asyncio.run(fetch(web.json_response(body, status=status)))


class Diary(list):
    def put(self, item):
        self.append(f"put {item.metadata.uid}")

    def remove(self, item):
        self.append(f"remove {item.metadata.uid}")


async def follow(*answers, kind=Node):
    diary = Diary()
    async with scripted(*answers) as (api, requests, ended):
        watch = Watch(api, "/things", kind, diary, asyncio.Event())
        task = asyncio.create_task(watch.run())
        await asyncio.wait_for(ended.wait(), 120)
        task.cancel()
    return diary, [each.query.get("resourceVersion") for each in requests], watch


def test_a_watch_resumes_where_it_was_and_lists_again_once_it_has_expired(pauses):
    diary, versions, _ = asyncio.run(
        follow(
            page("5", named("a"), more="next"),
            page("5", named("b")),
            changes(("ADDED", named("c", "6")), ("BOOKMARK", named("", "9"))),
            web.Response(status=503),
            changes(
                ("ERROR", {"code": 410, "reason": "Expired", "message": "too old resource version"})
            ),
            page("20", named("a"), named("b", "15", uid="new-b")),
        )
    )
    assert diary == ["put a", "put b", "put c", "remove b", "remove c", "put new-b"]
    assert versions == ["0", None, "5", "9", "9", None, "20"]


def test_half_a_list_is_never_passed_on(pauses):
    answers = page("5", named("a"), more="next"), web.Response(status=410), web.Response(text="<p>")
    diary, _, watch = asyncio.run(follow(*answers))
    assert (diary, watch.is_current) == ([], False)


def test_a_leader_that_finds_another_holder_stops_at_once():
    async def lead():
        record = named("capsched") | {"spec": {"holderIdentity": "another"}}
        created = web.json_response(named("capsched"))
        async with scripted(web.Response(status=404), created, web.json_response(record)) as script:
            api, requests, _ = script
            lease = Lease(api, "capsched", "capsched", 3600)
            with pytest.raises(LeaseLost):
                lease.check()
            await lease.acquire()
            lease.check()
            with pytest.raises(LeaseLost):
                await lease._renew(api)
            return [each.method for each in requests]

    assert asyncio.run(lead()) == ["GET", "POST", "GET"]


def test_a_list_of_pods_never_comes_from_a_cache():
    _, versions, _ = asyncio.run(follow(page("5", named("a")), kind=Pod))
    assert versions == [None, "5"]
