"""Serve the retail policy from two worker processes: one asks for an approval, one answers it.

    python two_workers.py                          # in a temporary SQLite file
    python two_workers.py postgresql://localhost/shop

The workers share nothing but the database. The main process stands in for a load balancer, and
sends each step of a conversation to whichever worker it likes.
"""

import os
import sys
import tempfile
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from seedfsm import Call, Governors, Result

SPEC = Path(__file__).parent / "retail" / "spec.toml"
ORDER = {"order_id": "#1", "user_id": "u1", "status": "pending", "payment_history": []}
TOOLS = {
    "find_user_id_by_email": lambda email: "u1",
    "get_order_details": lambda order_id: ORDER,
    "cancel_pending_order": lambda order_id, reason: ORDER | {"status": "cancelled"},
}

governors: Governors  # each worker has its own


def start_worker(url):
    global governors
    governors = Governors(SPEC, url)


def use_tool(key, tool, **arguments):
    """What a service does when the model calls a tool."""
    governor, call = governors[key], Call(tool, arguments, id=uuid.uuid4().hex)
    verdict = governor.handle(call)
    if verdict.request:
        return f"{tool} waits for approval"
    if not verdict:
        return f"{tool} is refused ({verdict.cause})"
    governor.handle(Result(TOOLS[tool](**arguments), id=call.id, call=call))
    return f"{tool} is done"


def confirm(key):
    """What a service does when the customer presses the button under a waiting request."""
    [request] = (request for its_key, request in governors.waiting() if its_key == key)
    verdict = governors[key].resolve(request.id, request.approve, by="the customer")
    return "the request is approved" if verdict else verdict.reason


def main(url):
    customer, stranger = (f"chat-{uuid.uuid4()}" for _ in range(2))
    cancel = {"tool": "cancel_pending_order", "order_id": "#1", "reason": "no longer needed"}
    with (
        ProcessPoolExecutor(1, initializer=start_worker, initargs=(url,)) as first,
        ProcessPoolExecutor(1, initializer=start_worker, initargs=(url,)) as second,
    ):

        def send(worker, function, *arguments, **keywords):
            outcome = worker.submit(function, *arguments, **keywords).result()
            print(f"worker {worker.submit(os.getpid).result()}: {outcome}")

        send(first, use_tool, customer, "find_user_id_by_email", email="u1@example.com")
        send(second, use_tool, customer, "get_order_details", order_id="#1")
        send(first, use_tool, stranger, **cancel)  # another conversation is not logged in
        send(first, use_tool, customer, **cancel)
        send(second, confirm, customer)
        send(first, use_tool, customer, **cancel)
        send(second, use_tool, customer, **cancel)  # the order is no longer pending


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(sys.argv[1] if len(sys.argv) > 1 else f"sqlite:///{directory}/shop.db")
