"""The child's main loop. It travels as text, followed by a client's `calls.py`, to a Python that may be 3.6.

So neither imports anything of srmflow, and both quote the annotations that such a Python cannot evaluate.

A request is a line of JSON: [number, operation, seconds, arguments]. A reply is a line of JSON,
[number, kind, value, length], and then `length` bytes. Its kind is "done", "error" or "part".
"""

import functools
import gc
import json
import os
import queue
import sys
import threading
from typing import IO, Any

GREETING = b"\nsrmflow: the bindings are ready\n"


class Server:
    """Gives each request a thread and a client at once, and uses the warmest idle ones first."""

    def __init__(self, replies: IO[bytes], new_client: Any, describe: Any) -> None:
        self.replies, self.new_client, self.describe = replies, new_client, describe
        self.lock = threading.Lock()
        self.idle: list[queue.Queue[Any]] = []

    def dispatch(self, request: "list[Any]") -> None:
        if self.idle:
            inbox = self.idle.pop()
        else:
            inbox = queue.Queue()
            threading.Thread(target=self.work, args=(inbox,), daemon=True).start()
        inbox.put(request)

    def work(self, inbox: "queue.Queue[Any]") -> None:
        client = None
        while True:
            number, operation, seconds, arguments = inbox.get()
            try:
                client = client or self.new_client()
                part = functools.partial(self.send, number, "part")
                kind, value = "done", client.call(operation, seconds, arguments, part)
            except Exception as error:
                kind, value = "error", self.describe(error)
            self.idle.append(inbox)
            self.send(number, kind, value)

    def send(self, number: int, kind: str, value: Any, data: bytes = b"") -> None:
        with self.lock:
            self.replies.write(json.dumps([number, kind, value, len(data)]).encode() + b"\n" + data)
            self.replies.flush()


def serve(new_client: Any, describe: Any) -> None:
    gc.set_threshold(1 << 18)  # or it walks through a long listing again and again while that is built
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the bindings print stays out of the replies
    _keeps_plugins_loaded = new_client()
    replies.write(GREETING)
    replies.flush()
    server = Server(replies, new_client, describe)
    for line in sys.stdin.buffer:
        server.dispatch(json.loads(line.decode()))
    os._exit(0)  # a normal exit would wait for their threads
