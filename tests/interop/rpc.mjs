// The json-rpc-2.0 package as a client of the gateway at the given URL, with the given token.
import assert from "node:assert/strict";
import { once } from "node:events";
import { JSONRPCClient, JSONRPCServer, JSONRPCServerAndClient } from "json-rpc-2.0";
import WebSocket from "ws";

const [url, token] = process.argv.slice(2);
const socket = new WebSocket(url, { headers: { authorization: `Bearer ${token}` } });
const client = new JSONRPCClient((request) => socket.send(JSON.stringify(request)));
const peer = new JSONRPCServerAndClient(new JSONRPCServer(), client);
socket.on("message", (frame) => peer.receiveAndSend(JSON.parse(frame)));
await once(socket, "open");

assert.equal((await peer.request("gateway.status")).model, "test/small");
await assert.rejects(peer.request("no.such"), { code: -32601 });
await assert.rejects(peer.request("sessions.get", { session: 1 }), { code: -32602 });
const batch = ["tokens.whoami", "no.such"].map((method) => ({ jsonrpc: "2.0", id: method, method }));
const [known, unknown] = await peer.requestAdvanced(batch);
assert.deepEqual([known.result.role, unknown.error.code], ["owner", -32601]);

const accepted = new Promise((resolve) => peer.addMethod("message.accepted", resolve));
await peer.request("events.subscribe");
peer.notify("chat.send", { chatId: "main", content: "/whoami" });
assert.equal((await accepted).message.content, "/whoami");
socket.close();
