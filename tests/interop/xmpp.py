"""Olga's client. Takes a port, a password, a certificate and any room. Input is her messages; output, her events."""

import asyncio
import json
import ssl
import sys
import urllib.request

import slixmpp

port, password, certificate, room = sys.argv[1:]
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def report(kind, **details):
    print(json.dumps({"type": kind, **details}), flush=True)


def hear(message):
    link = message["oob"]["url"]
    report(
        "own" if message["from"].resource == "Olga" else message["type"],
        id=message["id"],
        stanzaId=message["stanza_id"]["id"],
        text=message["body"],
        corrects=message["replace"]["id"],
        answers=message["reply"]["id"],
        thread=message["thread"],
        file=link and http.open(link).read().decode(),
    )


async def say(client, to, text, answers=None, file=None, thread=None):
    message = client.make_message(to, text, mtype="groupchat" if to == room else "chat")
    if answers:
        message["reply"]["id"] = answers
    if thread:
        message["thread"] = thread
    if file:
        answer = await client.plugin["xep_0363"].request_slot("upload.localhost", file, len(text), "text/plain")
        slot = answer["http_upload_slot"]
        headers = {header["name"]: header["value"] for header in slot["put"]["headers"]}
        headers["Content-Type"] = "text/plain"
        http.open(urllib.request.Request(slot["put"]["url"], text.encode(), headers, method="PUT"))
        message["body"] = message["oob"]["url"] = slot["get"]["url"]
    message.send()


async def main():
    client = slixmpp.ClientXMPP("olga@localhost", password, ssl_context=ssl.create_default_context(cafile=certificate))
    client.enable_direct_tls = False
    for number in (45, 66, 85, 308, 359, 363, 444, 461):
        client.register_plugin(f"xep_{number:04}")
    client.add_event_handler("chatstate_composing", lambda _: report("typing"))
    client.add_event_handler("reactions", lambda said: report("reaction", text="".join(said["reactions"]["values"])))
    client.add_event_handler(f"muc::{room}::got_offline", lambda _: report("left"))
    client.connect("127.0.0.1", int(port))
    await client.wait_until("session_start", 20)
    if room:
        await client.plugin["xep_0045"].join_muc_wait(slixmpp.JID(room), "Olga", maxstanzas=0, timeout=20)
    report("ready")
    client.add_event_handler("message", hear)
    client.send_presence()
    while line := await asyncio.to_thread(sys.stdin.readline):
        await say(client, **json.loads(line))


asyncio.run(main())
