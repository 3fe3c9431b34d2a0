"""A model endpoint for tests and benchmarks: real HTTP on 127.0.0.1, answered by a function."""

import asyncio
import hashlib
import json
import math
import re
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from http.client import responses
from typing import Any, Literal, NamedTuple, Self, cast

import msgspec

Fault = Literal["429", "500", "reset", "null", "quota", "hang"]


class Response(NamedTuple):
    """An HTTP response, sent as it is. A body that is neither bytes nor text is sent as JSON."""

    status: int
    body: object
    headers: Mapping[str, str] | None = None


def _completion(content: str | None, request_bytes: int) -> Response:
    prompt, output = request_bytes // 4, (len(content or "") + 3) // 4
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
    return Response(200, {"object": "chat.completion", "choices": [choice], "usage": usage})


def bag_of_words(text: str) -> list[float]:
    """A unit vector of 64 numbers, near to those of texts that share its words."""
    vector = [0.0] * 64
    for word in re.findall(r"\w+", text.casefold()) or [""]:
        # Each word moves every number, so that no two words collide outright.
        for index, byte in enumerate(hashlib.blake2b(word.encode()).digest()):
            vector[index] += byte - 127.5
    length = math.hypot(*vector)
    return [value / length for value in vector]


def _embeddings(
    embed: Callable[[str], list[float] | Response], texts: str | list[str], size: int
) -> Response:
    data: list[object] = []
    for index, text in enumerate([texts] if isinstance(texts, str) else texts):
        vector = embed(text)
        if isinstance(vector, Response):
            return vector
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = {"prompt_tokens": size // 4, "total_tokens": size // 4}
    return Response(200, {"object": "list", "data": data, "usage": usage})


def _error(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status, {"error": {"code": code, "message": message}}, headers)


_FAULTS = {
    "429": _error(429, "rate_limit_exceeded", "Too many requests.", {"retry-after-ms": "5"}),
    "500": _error(500, "server_error", "The server had an error."),
    "quota": _error(429, "insufficient_quota", "The quota is used up."),
    "null": _completion(None, 0),
}


def _encode(response: Response) -> bytes:
    status, body, headers = response
    if isinstance(body, str):
        body = body.encode()
    elif not isinstance(body, bytes):
        try:
            body = msgspec.json.encode(body)
        except UnicodeEncodeError:
            # Unlike msgspec, json can write half an emoji, as real servers do.
            body = json.dumps(body).encode()
    fields = {"content-type": "application/json", "content-length": str(len(body))}
    if headers:
        fields.update((name.lower(), value) for name, value in headers.items())
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} {responses.get(status, '')}\r\n{head}\r\n".encode() + body


class LoopbackEndpoint:
    """A chat-completions server in a thread of its own, for the length of a `with` block.

    `respond(body, key)` gives the text of a completion, or a whole `Response`. `latency(key)` gives the
    seconds to wait first. `fault(key, attempt)` may name a failure to send in its place; attempts count
    from 0 for each key. All three can be replaced at any time. They run on the server's one thread, so
    they need no lock and must not block. If one raises, the client gets a 400 and the `with` block
    raises that exception as it ends.

    It also serves `/v1/embeddings`, with the same latency and faults. The attribute `embed(text)` gives
    each vector, or a whole `Response`.
    """

    def __init__(
        self,
        respond: Callable[[dict[str, Any], str], str | Response],
        latency: Callable[[str], float] | None = None,
        fault: Callable[[str, int], Fault | None] | None = None,
        *,
        keep_bodies: bool = False,
    ) -> None:
        self.respond = respond
        self.latency = latency
        self.fault = fault
        self.embed: Callable[[str], list[float] | Response] = bag_of_words
        self.keep_bodies = keep_bodies
        self.url = ""
        self.calls: list[str] = []
        """The key of every chat request received, in order."""
        self.embedding_calls: list[str] = []
        """The key of every embeddings request received, in order."""
        self.answered: list[str] = []
        """The key of every request that got a completion made from the text that `respond` gave."""
        self.bodies: list[dict[str, Any]] = []
        """With `keep_bodies`, the body of every request."""
        self.heads: list[str] = []
        """With `keep_bodies`, the request line and headers of every request."""
        self.in_flight = 0
        self.peak_in_flight = 0
        self.busy_seconds = 0.0
        """The sum, over requests, of the time from receipt to response."""
        self.span_seconds = 0.0
        """From the first request to the last response."""
        self._first_request = 0.0
        self._attempts: Counter[str] = Counter()
        self._transports: set[asyncio.Transport] = set()
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve(listener)], name="loopback", daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()
        if self._failure is not None:
            raise self._failure

    async def _serve(self, listener: socket.socket) -> None:
        server = await self._loop.create_server(lambda: self._Connection(self), sock=listener, backlog=4096)
        await self._closing.wait()
        self._loop.remove_reader(listener)
        # Connections that were accepted a moment ago have no transport to abort yet.
        await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}), return_exceptions=True)
        server.close()
        for transport in list(self._transports):
            transport.abort()
        await asyncio.sleep(0)

    class _Connection(asyncio.Protocol):
        def __init__(self, endpoint: "LoopbackEndpoint") -> None:
            self._endpoint = endpoint
            self._buffer = b""
            self._embedding = False
            self._received_at: float | None = None

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            self._transport = cast(asyncio.Transport, transport)
            self._endpoint._transports.add(self._transport)

        def connection_lost(self, exc: Exception | None) -> None:
            self._endpoint._transports.discard(self._transport)
            self._settle()

        def data_received(self, data: bytes) -> None:
            self._buffer += data
            head, complete, body = self._buffer.partition(b"\r\n\r\n")
            if complete and len(body) >= int(_header(head, b"content-length") or 0):
                self._buffer = b""
                self._guard(self._receive, head, body)

        def _guard(self, step: Callable[..., None], *arguments: object) -> None:
            try:
                step(*arguments)
            except BaseException as error:  # pytest's own failures are not Exceptions.
                self._endpoint._failure = self._endpoint._failure or error
                self._send(_error(400, "test_failed", repr(error)))

        def _receive(self, head: bytes, content: bytes) -> None:
            if not head.startswith(b"POST "):
                self._send(_error(404, "not_found", "This endpoint serves only chat and embeddings."))
                return
            endpoint = self._endpoint
            key = _header(head, b"x-afterplay-call").decode()
            body: dict[str, Any] = msgspec.json.decode(content)
            self._received_at = time.perf_counter()
            endpoint._first_request = endpoint._first_request or self._received_at
            endpoint.in_flight += 1
            endpoint.peak_in_flight = max(endpoint.peak_in_flight, endpoint.in_flight)
            if endpoint.keep_bodies:
                endpoint.bodies.append(body)
                endpoint.heads.append(head.decode("latin-1"))
            self._embedding = head.split(b" ", 2)[1].partition(b"?")[0].endswith(b"/embeddings")
            (endpoint.embedding_calls if self._embedding else endpoint.calls).append(key)
            attempt = endpoint._attempts[key]
            endpoint._attempts[key] = attempt + 1
            fault_of, latency_of = endpoint.fault, endpoint.latency
            fault = fault_of(key, attempt) if fault_of else None
            if fault == "hang":
                return
            if latency_of and (delay := latency_of(key)) > 0:
                endpoint._loop.call_later(delay, self._guard, self._answer, body, key, fault, len(content))
            else:
                self._answer(body, key, fault, len(content))

        def _answer(self, body: dict[str, Any], key: str, fault: Fault | None, size: int) -> None:
            if self._transport.is_closing():
                return
            if fault == "reset":
                # Closing with no time to linger sends RST where a plain close sends FIN.
                connection: socket.socket = self._transport.get_extra_info("socket")
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self._settle()
                self._transport.abort()
                return
            if self._embedding and not fault:
                self._send(_embeddings(self._endpoint.embed, body["input"], size))
                return
            response = _FAULTS[fault] if fault else self._endpoint.respond(body, key)
            if isinstance(response, str):
                self._endpoint.answered.append(key)
                response = _completion(response, size)
            self._send(response)

        def _send(self, response: Response) -> None:
            # The books come first, so that a client that has its response finds them up to date.
            self._settle()
            self._transport.write(_encode(response))

        def _settle(self) -> None:
            if self._received_at is not None:
                endpoint, now = self._endpoint, time.perf_counter()
                endpoint.in_flight -= 1
                endpoint.busy_seconds += now - self._received_at
                endpoint.span_seconds = now - endpoint._first_request
                self._received_at = None


def _header(head: bytes, name: bytes) -> bytes:
    start = head.lower().find(b"\r\n%b:" % name)
    return b"" if start < 0 else head[start + len(name) + 3 :].partition(b"\r\n")[0].strip()
