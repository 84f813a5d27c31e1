// A server of lines on one event loop. Each line names what to do before the answer.
const actions = {
  ping() {},
  hash: () => require("node:crypto").pbkdf2Sync("a", "b", 400_000, 64, "sha512"),
  run: () => require("node:child_process").execSync("sleep 0.25"),
};

require("node:net")
  .createServer((client) => {
    client.on("error", () => {});
    client.on("data", (line) => {
      actions[line.toString().trim()]();
      client.write("ok\n");
    });
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
