"""Cordon's answers. Fields have the names that they have in JSON, and those that a newer Cordon adds are passed over."""

from __future__ import annotations

import base64
import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ._errors import error
from ._request import Language

_T = TypeVar("_T")


@dataclass(frozen=True)
class Response:
    """An API's or a tool's reply, with secrets removed."""

    status: int
    headers: dict[str, list[str]] = field(default_factory=dict)
    body: bytes = field(default=b"", repr=False)
    #: The reply broke off, and body is only its start.
    truncated: bool = False

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Action:
    """What became of something that the code proposed to the gate."""

    id: str
    kind: str
    target: str
    status: Literal["done", "denied", "pending", "failed", "unknown"]
    policies: list[str] = field(default_factory=list)
    reason: str = ""
    caller: str = ""
    user: str = ""
    #: A resumed run got this outcome from the record, and caused nothing.
    replayed: bool = False
    #: An API's reply. Only get_action and wait_action give it.
    response: Response | None = None


@dataclass(frozen=True)
class File:
    """A file that the code made or changed."""

    path: str
    size: int
    sha256: str
    executable: bool = False
    _content: bytes = field(default=b"", repr=False)

    @property
    def content(self) -> bytes:
        """The file's bytes. Raises NotFound if the run was looked up after the retention period."""
        if len(self._content) != self.size:
            raise error("not_found", f"the content of {self.path!r} is no longer kept")
        return self._content

    @property
    def text(self) -> str:
        return self.content.decode()


@dataclass(frozen=True)
class SkippedFile:
    """Something in the working folder that was not returned."""

    path: str
    reason: str


@dataclass(frozen=True)
class Receipt:
    """The entry that ended the run's audit chain."""

    seq: int
    hash: str


@dataclass(frozen=True)
class Output:
    """A piece of what the code wrote. It never splits a character."""

    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True)
class Next:
    """How to go on: wait for the actions in `waiting`, then resume the run `resume`."""

    resume: str
    waiting: list[str]
    hint: str = ""


@dataclass(frozen=True)
class Result:
    """What one run produced."""

    run_id: str
    task: str
    status: Literal["ok", "error", "timeout", "out_of_memory", "lost", "running"]
    exit_code: int
    duration_ms: int
    stdout: str
    stderr: str
    stdout_truncated: bool
    stderr_truncated: bool
    #: By path.
    files: dict[str, File]
    files_skipped: list[SkippedFile]
    actions: list[Action]
    receipt: Receipt
    #: Explains a status that the code did not choose.
    reason: str = ""
    caller: str = ""
    user: str = ""
    #: The inputs that the code removed.
    files_deleted: list[str] = field(default_factory=list)
    files_skipped_count: int = 0
    #: This is the result of an earlier request with the same idempotency key.
    replayed: bool = False
    #: Set from when the run ends with a pending action until it is resumed.
    next: Next | None = None
    resumed_from: str = ""
    resumed_by: str = ""
    #: Names the proposal with which a resumed run departed from the record.
    divergence: str = ""


@dataclass(frozen=True)
class Task:
    """What a task allows. The budgets are in dollars, and None where there is no limit."""

    task: str
    languages: list[Language]
    timeout_ms: int
    memory_bytes: int
    disk_bytes: int = 512 << 20
    data: list[str] = field(default_factory=list)
    #: The data that is also the read-only folder data/NAME.
    mounted: list[str] = field(default_factory=list)
    stores: list[str] = field(default_factory=list)
    boards: list[str] = field(default_factory=list)
    apis: list[str] = field(default_factory=list)
    #: The targets of the other kinds of action, under their key in the configuration, such as "tools".
    targets: dict[str, list[str]] = field(default_factory=dict)
    #: All that may be asked of the targets that have operations, as in JSON.
    operations: list[dict[str, Any]] = field(default_factory=list)
    budget_per_run: float | None = None
    budget_per_day: float | None = None


def _make(cls: type[_T], fields: Mapping[str, Any], **parsed: Any) -> _T:
    known = {f.name for f in dataclasses.fields(cls)}  # type: ignore[arg-type]
    return cls(**{name: value for name, value in {**fields, **parsed}.items() if name in known and value is not None})


def _content(value: str | bytes | None) -> bytes:
    """Takes base64 from JSON, or bytes that were downloaded."""
    return value if isinstance(value, bytes) else base64.b64decode(value or "")


def task(fields: Mapping[str, Any]) -> Task:
    return _make(Task, fields)


def action(fields: Mapping[str, Any]) -> Action:
    reply = fields.get("response")
    return _make(Action, fields, response=reply and _make(Response, reply, body=_content(reply.get("body"))))


def result(fields: Mapping[str, Any]) -> Result:
    return _make(
        Result,
        fields,
        files={f["path"]: _make(File, f, _content=_content(f.get("content"))) for f in fields["files"] or ()},
        files_skipped=[_make(SkippedFile, f) for f in fields["files_skipped"] or ()],
        actions=[action(a) for a in fields["actions"] or ()],
        next=fields.get("next") and _make(Next, fields["next"]),
        receipt=_make(Receipt, fields["receipt"]),
    )
