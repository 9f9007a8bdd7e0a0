// An OpenID Connect provider on loopback. It answers 503 until /start?callback=URL registers the client.
const http = require("node:http");
const { pathToFileURL } = require("node:url");

const people = {
  ada: { email: "ada@example.com", email_verified: true, groups: ["staff", "cn=finance,ou=teams"] },
  bo: { email: "bo@example.com", groups: "platform" },
  cy: { email: "cy@example.com", email_verified: true, groups: ["staff"] },
  di: { email: "ada@example.com", email_verified: false, groups: ["platform"] },
  ed: { email: "ed@example.com", email_verified: true },
  flo: { groups: ["platform"] },
  gil: { email: "gil@example.com", email_verified: true, groups: ["finance"] },
};

async function start(issuer, query) {
  const { default: Provider } = await import(pathToFileURL(require.resolve("oidc-provider")).href);
  return new Provider(issuer, {
    clients: [{ client_id: "cordon", client_secret: "the-client-secret", redirect_uris: [query.get("callback")] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    conformIdTokenClaims: query.get("claims") === "userinfo",
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  }).callback();
}

let issuer;
let answer = (_, response) => response.writeHead(503).end("starting");
const server = http.createServer(async (request, response) => {
  const url = new URL(request.url, issuer);
  if (url.pathname !== "/start") return answer(request, response);
  answer = await start(issuer, url.searchParams);
  response.end();
});
server.listen(0, "127.0.0.1", () => {
  issuer = `http://127.0.0.1:${server.address().port}`;
  console.error(`listening on ${issuer}`);
});
