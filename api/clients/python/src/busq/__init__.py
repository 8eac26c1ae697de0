"""The Python client for busq: `Client` blocks, and `AsyncClient` has the same calls for asyncio.

A client is given the URLs of several nodes and hides the loss of any one. It repeats a call only when that is safe:
pushes and locks carry idempotency keys, a take or a send that may have been applied ends in `outcome_unknown`, and a
bus request is sent once at most.

The logic exists once, in `AsyncClient`. `Client` runs it on a background event loop, and its handlers on threads.
"""

from ._blocking import Client, LockedMessage, Subscription, Worker
from ._client import AsyncClient
from ._errors import Dead, Error, SystemCallError
from ._locks import AsyncLockedMessage
from ._messages import Answer, BusMessage, ChildCounts, Draft, Gap, ImportDraft, Message, Reply, StoredMessage
from ._options import Duration, IfWaiting, Role, Scope, State, Time, WhenFull
from ._payloads import Raw
from ._records import (
    Binding,
    BindingPage,
    Cluster,
    Consumer,
    ConsumerPage,
    Count,
    Counts,
    DeadReason,
    DeadReasons,
    Disk,
    Event,
    Events,
    IssuedToken,
    Listener,
    MessagePage,
    Moved,
    Node,
    Percentiles,
    Policy,
    Project,
    ProjectPage,
    Pushed,
    PushedBatch,
    Queue,
    QueueFigures,
    QueueMinute,
    QueuePage,
    Redriven,
    RuleLeft,
    RulesLeft,
    Schedule,
    SchedulePage,
    Settings,
    StatsList,
    Status,
    Token,
    TokenPage,
    Verified,
)
from ._subject import to_subject
from ._subscription import AsyncSubscription
from ._worker import AsyncWorker

toSubject = to_subject

__all__ = [
    "Answer",
    "AsyncClient",
    "AsyncLockedMessage",
    "AsyncSubscription",
    "AsyncWorker",
    "Binding",
    "BindingPage",
    "BusMessage",
    "ChildCounts",
    "Client",
    "Cluster",
    "Consumer",
    "ConsumerPage",
    "Count",
    "Counts",
    "Dead",
    "DeadReason",
    "DeadReasons",
    "Disk",
    "Draft",
    "Duration",
    "Error",
    "Event",
    "Events",
    "Gap",
    "IfWaiting",
    "ImportDraft",
    "IssuedToken",
    "Listener",
    "LockedMessage",
    "Message",
    "MessagePage",
    "Moved",
    "Node",
    "Percentiles",
    "Policy",
    "Project",
    "ProjectPage",
    "Pushed",
    "PushedBatch",
    "Queue",
    "QueueFigures",
    "QueueMinute",
    "QueuePage",
    "Raw",
    "Redriven",
    "Reply",
    "Role",
    "RuleLeft",
    "RulesLeft",
    "Schedule",
    "SchedulePage",
    "Scope",
    "Settings",
    "State",
    "StatsList",
    "Status",
    "StoredMessage",
    "Subscription",
    "SystemCallError",
    "Time",
    "Token",
    "TokenPage",
    "Verified",
    "WhenFull",
    "Worker",
    "toSubject",
    "to_subject",
]
