// node provider.js PORT REDIRECT_URI SECRET. Anybody signs in under any name. A name on standard input is blocked.
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const [port, redirectUri, secret] = process.argv.slice(2);
const blocked = new Set();
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "coverslip",
      client_secret: secret,
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { profile: ["name", "preferred_username"], email: ["email"] },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  findAccount(_, name) {
    if (blocked.has(name)) return undefined;
    return { accountId: name, claims: () => ({ sub: name, preferred_username: name, name: "A Visitor" }) };
  },
});

provider.listen(Number(port), "127.0.0.1", () => console.error("ready"));
createInterface(process.stdin)
  .on("line", (name) => {
    blocked.add(name);
    console.error("blocked");
  })
  .on("close", () => process.exit());
