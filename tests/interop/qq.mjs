// Reads {root, id, secret, text}. Has QQ's own SDK show typing, stream a reply and answer in a guild, at a stand-in.
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { QQBot } from "@tencent-connect/qqbot-nodejs";

const { root, id, secret, text } = await json(process.stdin);
const bot = new QQBot({ appId: id, appSecret: secret, baseUrl: root, tokenBaseUrl: root });
const target = { scope: "c2c", targetId: "0A1B2C", msgId: "ROBOT1.0_1" };

await bot.sendTyping(target, 60);
const stream = bot.openStream({ target, throttleMs: 300 });
await stream.update(text);
// The SDK puts off a frame that follows another too closely.
await setTimeout(400);
await stream.update(`${text} The end.`);
await stream.complete();
await bot.sendChannelMessage("5", "Noted.", { msgId: "ROBOT1.0_2" });
await bot.sendDmMessage("7", "Noted.", { msgId: "ROBOT1.0_3" });
console.log("null");
