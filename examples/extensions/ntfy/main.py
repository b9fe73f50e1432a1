"""A channel for ntfy. Whoever may write to a topic is the sender of that name, so keep each topic to one person."""

import base64
import json
import os
import sys
import threading
import time
from http.client import HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

Json = dict[str, Any]

SETTINGS = json.loads(os.environ["CLAWPOST_SETTINGS"])
OWN_TAG = "robot"
MAX_FILE_BYTES = 20_000_000
KINDS = {400: "permanent", 401: "unauthorized", 403: "unauthorized", 413: "too_long", 429: "throttled"}
writing = threading.Lock()


def write(frame: Json) -> None:
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **frame}), flush=True)


def fetch(path: str, query: Json, body: bytes | None = None) -> HTTPResponse:
    request = Request(f"{SETTINGS['server'].rstrip('/')}/{path}?{urlencode(query)}", body)
    request.add_unredirected_header("Authorization", f"Bearer {SETTINGS['token']}")
    # The server writes to a subscription every 45 seconds.
    response: HTTPResponse = urlopen(request, timeout=100)
    return response


def attachment(file: Json) -> Json:
    """The gateway fetches a link itself, behind its address guard. Only an upload is fetched here."""
    url = file["url"]
    is_upload = "expires" in file and file.get("size", 0) <= MAX_FILE_BYTES
    # The server can announce a file a moment before it serves it.
    for pause in (0, 0.1, 1) if is_upload else ():
        time.sleep(pause)
        try:
            content = fetch(f"file/{quote(url.rsplit('/', 1)[-1])}", {}).read()
            url = f"data:;base64,{base64.b64encode(content).decode()}"
            break
        except HTTPError as error:
            if error.code != 404:
                raise
    return {"url": url, "name": file["name"]}


def follow(events: HTTPResponse) -> None:
    """Ends the process when the subscription ends. The gateway starts another, with the last cursor that it stored."""
    try:
        for event in map(json.loads, events):
            if event["event"] == "message" and OWN_TAG not in event.get("tags", []):
                topic, file = event["topic"], event.get("attachment")
                message = {"id": event["id"], "chatId": topic, "sender": {"id": topic}}
                message |= {"content": event.get("message", ""), "media": file and attachment(file)}
                write({"method": "receive", "params": {"message": message, "cursor": str(event["time"])}})
    finally:
        print("the subscription has ended:", sys.exc_info()[1], file=sys.stderr, flush=True)
        os._exit(1)


def initialize(params: Json) -> None:
    if channel := params["channel"]:
        topics, cursor = SETTINGS["topics"], channel["cursor"]
        events = fetch(f"{topics if isinstance(topics, str) else ','.join(topics)}/json", {"since": cursor or "none"})
        opened = json.loads(events.readline())
        if not cursor:
            write({"method": "receive", "params": {"cursor": str(opened["time"])}})
        threading.Thread(target=follow, args=[events], daemon=True).start()


def send(post: Json) -> Json:
    query, body = {"tags": OWN_TAG, "markdown": "no" if post["plain"] else "yes"}, post["content"].encode()
    if file := post.get("media"):
        query |= {"filename": file["name"], "message": post["content"]}
        body = base64.b64decode(file["url"].partition(",")[2])
    return {"id": json.load(fetch(quote(post["chatId"], safe=""), query, body))["id"]}


def answer(call: Json) -> None:
    methods: Json = {"initialize": initialize, "send": send, "ping": lambda _: None}
    try:
        outcome = {"result": methods[call["method"]](call["params"])}
    except Exception as error:  # noqa: BLE001 - every call gets an answer
        kind = KINDS.get(error.code) if isinstance(error, HTTPError) else None
        outcome = {"error": {"code": 1, "message": str(error), "data": {"kind": kind}}}
    write({"id": call["id"], **outcome})


for line in sys.stdin:
    threading.Thread(target=answer, args=[json.loads(line)], daemon=True).start()
os._exit(0)
