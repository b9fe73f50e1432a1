// A person's client. Takes a relay, their secret key, the bot's npub and a Blossom server. Input is their messages, and
// output their events.
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import { finalizeEvent, getPublicKey, nip17, nip19, nip59 } from "nostr-tools";
import { BlossomClient } from "nostr-tools/nipb7";
import { SimplePool, useWebSocketImplementation } from "nostr-tools/pool";
import WebSocket from "ws";

useWebSocketImplementation(WebSocket);
const [url, hex, npub, server] = process.argv.slice(2);
const [key, bot, pool] = [new Uint8Array(Buffer.from(hex, "hex")), nip19.decode(npub).data, new SimplePool()];
const report = (type, details) => console.log(JSON.stringify({ type, ...details }));
const onauth = async (template) => finalizeEvent(template, key);
const publish = (relays, event) => Promise.all(pool.publish(relays, event, { onauth }));
const blossom = new BlossomClient(server, { signEvent: onauth });

async function wrapFile(text) {
  const [secret, nonce] = [randomBytes(32), randomBytes(16)];
  const cipher = createCipheriv("aes-256-gcm", secret, nonce);
  const blob = await blossom.uploadBlob(new Blob([cipher.update(text), cipher.final(), cipher.getAuthTag()]));
  const tags = Object.entries({
    p: bot,
    "file-type": "text/plain",
    "encryption-algorithm": "aes-gcm",
    "decryption-key": secret.toString("hex"),
    "decryption-nonce": nonce.toString("hex"),
    x: blob.sha256,
  });
  return nip59.wrapEvent({ kind: 15, content: blob.url, tags }, key, bot);
}

async function openFile(tags) {
  const [secret, nonce] = ["key", "nonce"].map((name) => Buffer.from(tags[`decryption-${name}`], "hex"));
  const bytes = Buffer.from(await blossom.download(tags.x));
  const cipher = createDecipheriv("aes-256-gcm", secret, nonce).setAuthTag(bytes.subarray(-16));
  return Buffer.concat([cipher.update(bytes.subarray(0, -16)), cipher.final()]).toString();
}

const now = Math.floor(Date.now() / 1000);
await publish([url], finalizeEvent({ kind: 10050, created_at: now, tags: [["relay", url]], content: "" }, key));
const relays = (await pool.get([url], { kinds: [10050], authors: [bot] })).tags.map(([, relay]) => relay);
report("ready", { relays });
let reported = Promise.resolve();
const onevent = (wrap) => {
  reported = reported.then(async () => {
    const rumor = nip17.unwrapEvent(wrap, key);
    const file = rumor.kind === 15 && (await openFile(Object.fromEntries(rumor.tags)));
    report("message", { from: nip19.npubEncode(rumor.pubkey), text: rumor.content, file });
  });
};
pool.subscribe([url], { kinds: [1059], "#p": [getPublicKey(key)] }, { onevent, onauth });

for await (const line of createInterface({ input: process.stdin })) {
  const said = JSON.parse(line);
  await publish(relays, said.file ? await wrapFile(said.file) : nip17.wrapEvent(key, { publicKey: bot }, said));
  report("sent");
}
process.exit();
