// Read a task's data, and propose actions to the gate. Every function returns a
// promise. An action gives an outcome that is done or pending; a denial rejects
// with Denied and a failure with Failed, so that neither passes unnoticed. Code that
// cannot go on without the action uses request or check, which throw Pending too.
"use strict";

const net = require("node:net");

const [host, port] = String(process.env.CORDON_RUNNER).split(":");

/** @typedef {string | Uint8Array} Content */
/** @typedef {{status: number, headers: Record<string, string>, body: Buffer, truncated?: boolean, text(): string, json(): unknown}} Response */
/** @typedef {{id: string, status: string, reason: string, policies: string[], response?: Response, check(): Outcome}} Outcome */
/** @typedef {{type: string, text?: string}} Block */
/** @typedef {Outcome & {readonly result: unknown, readonly content: Block[]}} ToolOutcome */

/** Cordon did not do what was asked. `outcome` is missing if no action was logged. */
class CordonError extends Error {
  /**
   * @param {string} reason
   * @param {Outcome} [outcome]
   */
  constructor(reason, outcome) {
    super(reason);
    this.name = new.target.name;
    this.reason = reason;
    this.outcome = outcome;
  }
}

/** The task or its policy does not allow this. */
class Denied extends CordonError {}

/** The action waits for an approver. Let the run end, and resume it after the decision. */
class Pending extends CordonError {}

/** The action was allowed but failed. If its status is "unknown", it may have happened. */
class Failed extends CordonError {}

/** The call was made, but the response has only its status, its headers and the start of its body. */
class Truncated extends Failed {}

/** The tool was called, and reported an error. */
class ToolError extends Failed {}

/**
 * Returns one object of the task's data.
 * @param {string} name
 * @param {string} key
 * @returns {Promise<Buffer>}
 */
function read(name, key) {
  return ask("/read", Object.entries({ name, key }));
}

/**
 * Returns the keys of the task's data that start with prefix.
 * @param {string} name
 * @param {string} [prefix]
 * @returns {Promise<string[]>}
 */
async function list(name, prefix = "") {
  return (await ask("/list", Object.entries({ name, prefix }))).toString().split("\n").slice(0, -1);
}

/**
 * Writes to a store. `wait` is how many seconds to wait for an approver.
 * @param {string} store
 * @param {string} key
 * @param {Content} content
 * @param {{overwrite?: boolean, wait?: number}} [options]
 * @returns {Promise<Outcome>}
 */
function write(store, key, content, { overwrite = false, wait = 0 } = {}) {
  return submit("storage.write", store, content, wait, Object.entries({ key, overwrite: String(Boolean(overwrite)) }));
}

/**
 * Posts text to a board.
 * @param {string} board
 * @param {string} text
 * @param {{wait?: number}} [options]
 * @returns {Promise<Outcome>}
 */
function post(board, text, { wait = 0 } = {}) {
  return submit("board.post", board, text, wait, []);
}

/**
 * Calls an API. `path` lies below the API's url, and may have a query.
 * @param {string} api
 * @param {string} method
 * @param {string} path
 * @param {{body?: Content, json?: unknown, headers?: Record<string, string>, wait?: number}} [options]
 * @returns {Promise<Outcome>}
 */
function call(api, method, path, { body = "", json, headers = {}, wait = 0 } = {}) {
  const fields = Object.entries(headers);
  if (json !== undefined) {
    body = JSON.stringify(json);
    if (!fields.some(([name]) => name.toLowerCase() === "content-type")) fields.push(["Content-Type", "application/json"]);
  }
  const query = Object.entries({ method, path });
  for (const [name, value] of fields) query.push(["header", `${name}: ${value}`]);
  return submit("api.call", api, body, wait, query);
}

/**
 * Calls an API as `call` does, and gives its response. Rejects with Pending if the call waits for an approver.
 * @param {string} api
 * @param {string} method
 * @param {string} path
 * @param {{body?: Content, json?: unknown, headers?: Record<string, string>, wait?: number}} [options]
 * @returns {Promise<Response>}
 */
async function request(api, method, path, options) {
  const outcome = (await call(api, method, path, options)).check();
  if (!outcome.response) throw new Failed(outcome.reason, outcome);
  return outcome.response;
}

/**
 * Returns the outcome if its action is done. Throws Pending if it waits for an approver.
 * @this {Outcome}
 * @returns {Outcome}
 */
function check() {
  if (this.status === "pending") throw new Pending(`action ${this.id} waits for an approver; once it is decided, resume this run`, this);
  return this;
}

/**
 * Returns a server's tools, or those with the given names.
 * @param {string} server
 * @param {string[]} names
 * @returns {Promise<{name: string, description: string, inputSchema: unknown}[]>}
 */
async function tools(server, ...names) {
  const { response } = await submit("tool.call", server, "", 0, []);
  const found = (response?.text() ?? "").split("\n").slice(0, -1).map((line) => JSON.parse(line));
  return found.filter(({ name }) => names.length === 0 || names.includes(name));
}

/**
 * Calls a server's tool. The outcome's `result` is the structured content, else the
 * text, and its `content` has the blocks of text, pictures and resources.
 * @param {string} server
 * @param {string} name
 * @param {Record<string, unknown>} [args]
 * @param {{wait?: number}} [options]
 * @returns {Promise<ToolOutcome>}
 */
async function tool(server, name, args = {}, { wait = 0 } = {}) {
  const outcome = await submit("tool.call", server, JSON.stringify(args), wait, [["key", name]]);
  const reply = () => {
    const { response } = outcome.check();
    if (!response) throw new Failed(outcome.reason, outcome);
    return /** @type {{content: Block[], structuredContent?: unknown}} */ (response.json());
  };
  const result = () => {
    const { content, structuredContent } = reply();
    return structuredContent ?? content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  };
  Object.defineProperties(outcome, { result: { get: result }, content: { get: () => reply().content } });
  if (outcome.response && outcome.response.status !== 200) {
    const said = result();
    throw new ToolError(typeof said === "string" ? said : JSON.stringify(said), outcome);
  }
  return /** @type {ToolOutcome} */ (outcome);
}

/**
 * Proposes an action of any kind, which says what its body and the other fields mean.
 * @param {string} kind
 * @param {string} target
 * @param {Content} [body]
 * @param {{key?: string, method?: string, path?: string, headers?: Record<string, string>, wait?: number}} [options]
 * @returns {Promise<Outcome>}
 */
function propose(kind, target, body = "", { key = "", method = "", path = "", headers = {}, wait = 0 } = {}) {
  const query = Object.entries({ key, method, path });
  for (const [name, value] of Object.entries(headers)) query.push(["header", `${name}: ${value}`]);
  return submit(kind, target, body, wait, query);
}

/**
 * @param {string} kind
 * @param {string} target
 * @param {Content} body
 * @param {number} wait
 * @param {[string, string][]} query
 * @returns {Promise<Outcome>}
 */
async function submit(kind, target, body, wait, query) {
  if (typeof body !== "string" && !(body instanceof Uint8Array)) throw new TypeError(`${kind} takes a string or a Buffer`);
  const reply = await ask("/propose", [...Object.entries({ kind, target, wait: String(wait) }), ...query], body);
  const end = reply.indexOf("\n");
  const outcome = JSON.parse(reply.subarray(0, end).toString());
  Object.defineProperty(outcome, "check", { value: check }); // unseen when the outcome is printed
  if (outcome.response) {
    const content = reply.subarray(end + 1);
    const headers = Object.entries(outcome.response.headers ?? {}).map(([name, values]) => [name.toLowerCase(), values.join(", ")]);
    Object.assign(outcome.response, {
      headers: Object.fromEntries(headers),
      body: content,
      text: () => content.toString(),
      json: () => JSON.parse(content.toString()),
    });
  }
  if (outcome.status === "denied") throw new Denied(outcome.reason, outcome);
  if (outcome.status === "failed" || outcome.status === "unknown") throw new Failed(outcome.reason, outcome);
  if (outcome.response?.truncated) throw new Truncated(outcome.reason, outcome);
  return outcome;
}

/**
 * @param {string} path
 * @param {[string, string][]} query
 * @param {Content} [body]
 * @returns {Promise<Buffer>}
 */
async function ask(path, query, body = "") {
  const conn = net.connect(Number(port), host);
  conn.write(`POST ${path}?${new URLSearchParams(query)} HTTP/1.0\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n`);
  conn.write(body);
  const reply = Buffer.concat(await conn.toArray());
  const end = reply.indexOf("\r\n\r\n");
  const head = reply.subarray(0, end).toString();
  const content = reply.subarray(end + 4);
  if (end < 0 || content.length < Number(/^Content-Length: (\d+)/m.exec(head)?.[1] ?? 0)) {
    throw new CordonError("the reply was cut short: the object changed or could not be read whole");
  }
  const status = head.slice(9, 12);
  if (status === "200") return content;
  const reason = content.toString().trim();
  if (status === "403") throw new Denied(reason);
  throw Object.assign(new CordonError(reason), status === "404" ? { code: "ENOENT" } : {});
}

module.exports = { read, list, write, post, call, request, propose, tools, tool, Denied, Pending, Failed, Truncated, ToolError, CordonError };
