// Serves TLS on loopback in front of the plain port given, and prints its own port. It ends when stdin does.

import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";

const server = createServer({ key: readFileSync("server.key"), cert: readFileSync("server.pem") }, (client) => {
  pipeline(client, connect(Number(process.argv[2]), "127.0.0.1"), client, () => {});
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
