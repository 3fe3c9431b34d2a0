"""The one client for every chat-completions server."""

import json
import re
from collections.abc import Collection
from typing import Any

import httpx

from ...core.model import AttemptFailed, Failure
from ...events.calls import Reply, Request, Usage
from ...events.endpoints import Endpoint
from . import wire
from .complaints import Complaint, read_complaint
from .connections import Connections, Received
from .prices import tariff_for
from .providers import Route
from .replies import ollama_cut, reply_from

FREE = Usage(0, 0, 0.0)
DEFAULT_TIMEOUT = 600.0


class ChatModel:
    """A `Model` behind HTTP. It remembers which parameters its server has refused."""

    def __init__(self, endpoint: Endpoint, route: Route) -> None:
        self.name = endpoint.name
        self._endpoint = endpoint
        self._route = route
        self._tariff = tariff_for(endpoint, route)
        self._connections = Connections(route.base_url, route.key)
        self._url = self._connections.url("/chat/completions")
        self._length_fields = ["max_tokens", "max_completion_tokens"]
        if route.provider == "openai":
            self._length_fields.reverse()
        self._refused: set[str] = set()

    def cost_ceiling(self, request: Request) -> float | None:
        return self._tariff.ceiling(request)

    async def aclose(self) -> None:
        await self._connections.aclose()

    async def complete(self, request: Request, key: str) -> tuple[Reply, Usage]:
        body = self._body(request, key)
        received = await self._post(self._url, body, key)
        if received.status != 200:
            return self._explain(received, body)
        completion = wire.decode_completion(received.content) or wire.Completion()
        usage = self._tariff.usage(completion.usage)
        choice = completion.choices[0] if completion.choices else None
        if choice is None or choice.error or completion.error:
            return self._explain(received, body, usage)
        reply = reply_from(choice)
        context = self._endpoint.context_tokens
        if self._route.provider == "ollama" and usage.input and ollama_cut(request, usage.input, context):
            advice = (
                "Raise OLLAMA_CONTEXT_LENGTH on the server, and set this model's context_tokens to match."
            )
            return Reply(f"Ollama read only {usage.input} tokens of the prompt. {advice}", "too_long"), usage
        if reply is None:
            raise AttemptFailed("transient", f"{self.name} sent a reply with no answer in it.", usage)
        reasoning = reply.reasoning and self._clean(reply.reasoning)
        return Reply(self._clean(reply.text), reply.finish, reasoning), usage

    def _body(self, request: Request, key: str) -> dict[str, Any]:
        refused = self._refused
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        body: dict[str, Any] = {"model": self._route.model, "messages": messages}
        if self._length_fields:
            body[self._length_fields[0]] = request.max_tokens
        if request.temperature is not None and "temperature" not in refused:
            body["temperature"] = request.temperature
        if request.top_p is not None and "top_p" not in refused:
            body["top_p"] = request.top_p
        if request.schema is not None:
            if "response_format" not in refused:
                shape = {"name": "reply", "strict": True, "schema": json.loads(request.schema)}
                body["response_format"] = {"type": "json_schema", "json_schema": shape}
            # Anthropic takes response_format and ignores it. Either way the model has not seen the schema.
            if "response_format" in refused or self._route.provider == "anthropic":
                messages[-1]["content"] += (
                    f"\n\nReply only with JSON that follows this schema:\n{request.schema}"
                )
        return body

    async def _post(self, url: httpx.URL, body: dict[str, Any], key: str) -> Received:
        timeout = self._endpoint.timeout or DEFAULT_TIMEOUT
        try:
            return await self._connections.post(url, wire.encode(body), key, timeout)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = self._quote(str(error) or type(error).__name__)
            message = (
                f"Cannot reach {self.name} at {self._connections.address} ({cause}); "
                "check the URL and the network, and that the server is running."
            )
            raise AttemptFailed("unreachable", message, FREE) from None
        except TimeoutError:
            message = (
                f"{self.name} did not answer within {timeout:g} s; if it needs longer, raise its timeout."
            )
        except (httpx.TransportError, OSError) as error:
            message = (
                f"The connection to {self.name} broke ({self._quote(str(error) or type(error).__name__)})."
            )
        raise AttemptFailed("transient", message, self._tariff.unknown)

    def _explain(
        self, received: Received, sent: Collection[str], usage: Usage | None = None
    ) -> tuple[Reply, Usage]:
        """Turn an error into a reply if this one request can never succeed; otherwise raise it."""
        complaint = read_complaint(*received)
        said = self._quote(complaint.message)
        if usage is None:
            turned_away = received.status in (503, 529) or (received.status < 500 and received.status != 408)
            usage = FREE if turned_away and not complaint.cut_off else self._tariff.unknown
        if complaint.out_of_quota:
            message = f"The account behind {self.name} is out of quota ({said}); add credit or wait for more."
            raise AttemptFailed("quota", message, usage, complaint.wait)
        if complaint.filtered:
            return Reply(said, "refused"), usage
        if complaint.too_long:
            return Reply(said, "too_long"), usage
        if complaint.cut_off:
            return Reply("", "length"), usage
        # Judged by what this call sent, so that calls refused together are all tried again.
        if (parameter := complaint.refused_parameter(sent)) and self._leave_out(parameter):
            raise AttemptFailed(
                "adjusted", f"{self.name} refused {parameter} ({said}); leaving it out.", usage
            )
        kind, advice = self._diagnose(complaint)
        message = f"{self.name} answered with HTTP {received.status} ({said}){advice}."
        raise AttemptFailed(kind, message, usage, complaint.wait)

    def _leave_out(self, parameter: str) -> bool:
        if self._length_fields == [parameter] and self._tariff.charges:
            return False  # With no limit on its length, a call has no ceiling on its cost.
        if parameter in self._length_fields:
            self._length_fields.remove(parameter)
        self._refused.add(parameter)
        return True

    def _diagnose(self, complaint: Complaint) -> tuple[Failure, str]:
        status = complaint.status
        if status == 429:
            return "rate_limit", "; if this goes on, lower --concurrency"
        if status in (408, 409, 425, 499) or (status >= 500 and status not in (501, 505)):
            return "transient", ""
        if status in (401, 403):
            return "fatal", f"; check the key in {self._route.key_variable}, and that it may use this model"
        if status in (404, 405):
            return "fatal", "; check the model's name and the base URL, which often ends in /v1"
        if 300 <= status < 400:
            return "fatal", "; redirects are not followed, so give the final address as the base URL"
        return "fatal", "; check this model's settings"

    def _clean(self, text: str) -> str:
        key = self._route.key
        # A short key is a placeholder such as "none", and a word that a reply may well use.
        return wire.well_formed(text.replace(key, "[key]") if key and len(key) >= 8 else text)

    def _quote(self, text: str) -> str:
        """A server's words, on one line that is safe to print and to store."""
        text = self._clean(text)
        if key := self._route.key:
            text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text)
        line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split()).rstrip(".")
        return f"{line[:400]}…" if len(line) > 400 else line or "no explanation"
