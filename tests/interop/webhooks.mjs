// Reads {secret, body, headers?}. With headers it verifies the body and prints it; without, it prints headers that sign it.
import { json } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const { secret, body, headers } = await json(process.stdin);
const webhook = new Webhook(secret);
const now = new Date();
const sign = () => ({
  "webhook-id": "msg_1",
  "webhook-timestamp": String(Math.floor(now / 1000)),
  "webhook-signature": webhook.sign("msg_1", now, body),
});
console.log(JSON.stringify(headers ? webhook.verify(body, headers) : sign()));
