"""Read a task's data, and propose actions to the gate.

An action returns an Outcome that is done or pending. A denial raises Denied,
and a failure raises Failed, so that neither passes unnoticed. Code that cannot go
on without the action uses request or Outcome.check, which raise Pending too.
"""

from __future__ import annotations

import builtins
import json as _json
import os
import socket
from urllib.parse import urlencode

TYPE_CHECKING = False  # importing typing would take longer than an action does
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

__all__ = ["Denied", "Error", "Failed", "Outcome", "Pending", "Response", "ToolError", "Truncated"]
__all__ += ["call", "post", "propose", "read", "request", "tool", "tools", "write"]

_HOST, _, _PORT = os.environ["CORDON_RUNNER"].rpartition(":")


class _Headers(dict):  # type: ignore[type-arg]
    """Response headers, found by a name in any case."""

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


class Response:
    """An API's reply."""

    def __init__(self, status: int, headers: Mapping[str, builtins.list[str]], body: bytes, truncated: bool = False) -> None:
        self.status = status
        self.truncated = truncated
        self.headers = _Headers((name.lower(), ", ".join(values)) for name, values in headers.items())
        self.body = body

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return _json.loads(self.body)

    def __repr__(self) -> str:
        return f"Response(status={self.status}, {len(self.body)} bytes)"


class Outcome:
    """What became of an action. Only a call that was made has a response."""

    def __init__(self, fields: Mapping[str, Any], body: bytes) -> None:
        self.id: str = fields["id"]
        self.status: str = fields["status"]
        self.reason: str = fields["reason"]
        self.policies: builtins.list[str] = fields["policies"] or []
        reply = fields.get("response")
        self.response = Response(reply["status"], reply["headers"] or {}, body, "truncated" in reply) if reply else None

    def check(self) -> Outcome:
        """Return this outcome if the action is done. Raise Pending if it waits for an approver."""
        if self.status == "pending":
            raise Pending(f"action {self.id} waits for an approver; once it is decided, resume this run", self)
        return self

    def __repr__(self) -> str:
        return f"Outcome(id={self.id!r}, status={self.status!r}, reason={self.reason!r})"


class ToolOutcome(Outcome):
    """What became of a tool's call."""

    def _reply(self) -> Any:
        response = self.check().response
        if response is None:
            raise Failed(self.reason, self)
        return response.json()

    @property
    def content(self) -> builtins.list[dict[str, Any]]:
        """The tool's blocks of text, pictures and resources, as MCP gives them."""
        blocks: builtins.list[dict[str, Any]] = self._reply()["content"]
        return blocks

    @property
    def result(self) -> Any:
        """The structured content, else the text."""
        reply = self._reply()
        return reply.get("structuredContent", "\n".join(b["text"] for b in reply["content"] if b["type"] == "text"))


class Error(Exception):
    """Cordon did not do what was asked. outcome is None if no action was logged."""

    def __init__(self, reason: str, outcome: Outcome | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.outcome = outcome


class Denied(Error):
    """The task or its policy does not allow this."""


class Pending(Error):
    """The action waits for an approver. Let the run end, and resume it after the decision."""


class Failed(Error):
    """The action was allowed but failed. If outcome.status is "unknown", it may have happened."""


class Truncated(Failed):
    """The call was made, but outcome.response has only its status, its headers and the start of its body."""


class ToolError(Failed):
    """The tool was called, and reported an error."""


def read(name: str, key: str) -> bytes:
    """Return one object of the task's data."""
    return _ask("/read", [("name", name), ("key", key)])


def list(name: str, prefix: str = "") -> builtins.list[str]:
    """Return the keys of the task's data that start with prefix."""
    return _ask("/list", [("name", name), ("prefix", prefix)]).decode().split("\n")[:-1]


def write(store: str, key: str, content: str | bytes, overwrite: bool = False, wait: float = 0) -> Outcome:
    """Write to a store. wait is how many seconds to wait for an approver."""
    return _propose("storage.write", store, content, wait, [("key", key), ("overwrite", str(bool(overwrite)).lower())])


def post(board: str, text: str, wait: float = 0) -> Outcome:
    """Post text to a board."""
    return _propose("board.post", board, text, wait, [])


def call(
    api: str,
    method: str,
    path: str,
    body: str | bytes = b"",
    headers: Mapping[str, str] | None = None,
    wait: float = 0,
    json: Any = None,
) -> Outcome:
    """Call an API. path lies below the API's url, and may have a query."""
    fields = dict(headers or {})
    if json is not None:
        body = _json.dumps(json)
        if "content-type" not in map(str.lower, fields):
            fields["Content-Type"] = "application/json"
    return propose("api.call", api, body, wait=wait, method=method, path=path, headers=fields)


def request(
    api: str,
    method: str,
    path: str,
    body: str | bytes = b"",
    headers: Mapping[str, str] | None = None,
    wait: float = 0,
    json: Any = None,
) -> Response:
    """Call an API as call does, and return its response. Raise Pending if the call waits for an approver."""
    outcome = call(api, method, path, body, headers, wait, json).check()
    if outcome.response is None:
        raise Failed(outcome.reason, outcome)
    return outcome.response


def tools(server: str, *names: str) -> builtins.list[dict[str, Any]]:
    """Return a server's tools, or those with the given names: each one's name, description and inputSchema."""
    response = _propose("tool.call", server, b"", 0, []).response
    found = map(_json.loads, response.body.splitlines() if response else [])
    return [each for each in found if not names or each["name"] in names]


def tool(server: str, name: str, arguments: Mapping[str, Any] | None = None, wait: float = 0) -> ToolOutcome:
    """Call a server's tool. The outcome's result is the structured content, else the text."""
    body = _json.dumps(dict(arguments or {}), ensure_ascii=False)
    outcome: ToolOutcome = _propose("tool.call", server, body, wait, [("key", name)])  # type: ignore[assignment]
    if outcome.response and outcome.response.status != 200:
        raise ToolError(str(outcome.result), outcome)
    return outcome


def propose(
    kind: str,
    target: str,
    body: str | bytes = b"",
    *,
    key: str = "",
    method: str = "",
    path: str = "",
    headers: Mapping[str, str] | None = None,
    wait: float = 0,
) -> Outcome:
    """Propose an action of any kind, which says what its body and the other fields mean."""
    lines = [("header", f"{name}: {value}") for name, value in (headers or {}).items()]
    return _propose(kind, target, body, wait, [("key", key), ("method", method), ("path", path), *lines])


def _propose(kind: str, target: str, body: str | bytes, wait: float, query: builtins.list[tuple[str, str]]) -> Outcome:
    if isinstance(body, str):
        body = body.encode()
    elif not isinstance(body, (bytes, bytearray, memoryview)):
        raise TypeError(f"{kind} takes str or bytes, not {type(body).__name__}")
    reply = _ask("/propose", [("kind", kind), ("target", target), ("wait", str(wait)), *query], bytes(body))
    line, _, rest = reply.partition(b"\n")
    outcome = (ToolOutcome if kind == "tool.call" else Outcome)(_json.loads(line), rest)
    if outcome.status == "denied":
        raise Denied(outcome.reason, outcome)
    if outcome.status in ("failed", "unknown"):
        raise Failed(outcome.reason, outcome)
    if outcome.response and outcome.response.truncated:
        raise Truncated(outcome.reason, outcome)
    return outcome


def _ask(path: str, query: builtins.list[tuple[str, str]], body: bytes = b"") -> bytes:
    with socket.socket() as conn:
        conn.settimeout(None)
        conn.connect((_HOST, int(_PORT)))
        conn.sendall(f"POST {path}?{urlencode(query)} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        conn.sendall(body)
        with conn.makefile("rb") as reply:
            status = reply.readline()[9:12]
            length = -1
            while line := reply.readline().strip():
                if line.startswith(b"Content-Length:"):
                    length = int(line[15:])
            content = reply.read(length)
    if len(content) < length:
        raise Error("the reply was cut short: the object changed or could not be read whole")
    if status != b"200":
        errors: dict[bytes, type[Exception]] = {b"400": ValueError, b"403": Denied, b"404": FileNotFoundError}
        raise errors.get(status, Error)(content.decode(errors="replace").strip())
    return content
