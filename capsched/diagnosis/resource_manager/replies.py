"""The replies, from a URL or from saved files. Only GET is sent, and only to the host named."""

from __future__ import annotations

import http.client
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from http import HTTPStatus
from itertools import starmap
from pathlib import Path
from typing import Final
from urllib.parse import SplitResult, urlsplit

from attrs import frozen

from capsched.config.files import read_bytes, refusal
from capsched.config.lookalikes import advice
from capsched.diagnosis.resource_manager.document import Document
from capsched.model.errors import Source

_API: Final = "/ws/v1/cluster"
_OVERVIEW: Final = "scheduler-overview"  # since Hadoop 3.4
_QUERIES: Final = {"scheduler": "", "apps": "states=ACCEPTED,RUNNING", "nodes": "", _OVERVIEW: ""}
_MOST_BYTES: Final = 256 * 2**20
_SAVE_THEM: Final = "save the replies with curl (--negotiate -u : for Kerberos) and give the files"
_LOOKALIKES: Final = {
    rb'<configuration|"isFinal"': "Hadoop's configuration; give it as QUEUES, not after --rm",
    rb"\A\s*<": "XML; save it again with curl -H 'Accept: application/json'",
    rb"\AHTTP/": "a reply with its headers; save it again without curl's -i",
    rb'\A\{\s*"app" ?:': f"the reply about one application; give that of {_API}/apps",
}


@frozen
class Replies:
    scheduler: Document  # the root queue
    applications: list[Document] | None  # None: that reply is missing
    nodes: list[Document] | None
    overview: Document | None


def read_replies(places: Iterable[str], timeout: float) -> Replies:
    """A place is a ResourceManager's URL, a saved reply or a folder of those."""
    found: dict[str, Document] = {}
    source = None
    for place in places:
        source = Source(place)
        contents = _fetch_all(place, timeout) if "://" in place else _read_all(Path(place))
        for kind, reply in starmap(_parse, contents):
            if kind in found:
                message = f"this is a second {kind} reply, after {found[kind].source}"
                raise refusal("wrong-format", message, reply.source)
            found[kind] = reply
    if "scheduler" not in found:
        raise refusal("wrong-format", f"the reply of {_API}/scheduler is missing", source)
    root = found["scheduler"].child("scheduler").child("schedulerInfo")
    if root.text("type") != "capacityScheduler":
        raise root.wrong("type", "capacityScheduler")

    def listed(kind: str, item: str) -> list[Document] | None:
        return found[kind].child(kind).children(item) if kind in found else None

    return Replies(root, listed("apps", "app"), listed("nodes", "node"), found.get(_OVERVIEW))


def _parse(content: bytes, source: Source) -> tuple[str, Document]:
    """A reply, after its kind."""
    if not content.strip():
        raise refusal("empty-file", "is empty", source)
    try:
        fields = json.loads(content)
    except json.JSONDecodeError as error:
        message = f"is not JSON: {error.msg}{advice(content, _LOOKALIKES)}"
        raise refusal("syntax", message, Source(source.file, error.lineno)) from None
    except (ValueError, RecursionError) as error:
        message = f"is not JSON: {error}{advice(content, _LOOKALIKES)}"
        raise refusal("syntax", message, source) from None
    reply = Document(fields if isinstance(fields, dict) else {}, source)
    if reply.has("schedulerType"):
        return _OVERVIEW, reply
    for kind in _QUERIES:
        if kind in reply.fields:
            return kind, reply
    message = f"this is not a reply of {_API}/{', '.join(_QUERIES)}"
    raise refusal("wrong-format", message + advice(content, _LOOKALIKES), source)


def _read_all(place: Path) -> Iterator[tuple[bytes, Source]]:
    try:
        files = sorted(place.glob("*.json")) if place.is_dir() else [place]
    except OSError:  # reading it as a file will say what is wrong
        files = [place]
    return ((read_bytes(file, _MOST_BYTES), Source(str(file))) for file in files)


def _fetch_all(url: str, timeout: float) -> Iterator[tuple[bytes, Source]]:
    try:
        address = urlsplit(url)
        is_usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or "@" in address.netloc:
        message = "a ResourceManager's URL is http(s)://HOST:PORT, without a user or password"
        raise refusal("bad-value", message, None)
    base = address.path.partition(_API)[0].rstrip("/").removesuffix("/cluster")
    for kind, query in _QUERIES.items():
        source = Source(f"{address.scheme}://{address.netloc}{base}{_API}/{kind}")
        target = f"{base}{_API}/{kind}?{'&'.join(filter(None, [query, address.query]))}"
        try:
            response, content = _get(address, target.removesuffix("?"), timeout, source)
        except TimeoutError:
            raise refusal("unreachable", f"no whole reply within {timeout:g}s", source) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise refusal("unreachable", f"cannot be fetched: {error}", source) from None
        if response.status == HTTPStatus.OK:
            yield content, source
        elif kind != _OVERVIEW:
            raise refusal("unreachable", _refused(response), source)


def _get(
    address: SplitResult, target: str, timeout: float, source: Source
) -> tuple[http.client.HTTPResponse, bytes]:
    is_secure = address.scheme == "https"
    connect = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
    deadline, content = time.monotonic() + timeout, bytearray()
    with closing(connect(address.netloc, timeout=timeout)) as connection:
        connection.request("GET", target, headers={"Accept": "application/json"})
        with connection.getresponse() as response:
            while part := response.read1():
                content += part
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(content) > _MOST_BYTES:
                    message = f"is larger than the limit of {_MOST_BYTES >> 20} MiB"
                    raise refusal("too-large", message, source)
    return response, bytes(content)


def _refused(response: http.client.HTTPResponse) -> str:
    answer = f"the answer is {response.status} {response.reason}"
    if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"{answer}; {_SAVE_THEM}"
    if location := response.getheader("Location"):
        return f"{answer}, to {location}; if this is a standby, give the active one's URL"
    return answer
