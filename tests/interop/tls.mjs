// An HTTPS model with the key and certificate in the given folder. It prints its port.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const [key, cert] = ["key.pem", "cert.pem"].map((name) => readFileSync(`${process.argv[2]}/${name}`));
const answer = JSON.stringify({ choices: [{ message: { content: "over TLS" } }] });
const server = createServer({ key, cert }, (_, response) => response.end(answer));
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
process.stdin.resume().on("end", () => process.exit());
