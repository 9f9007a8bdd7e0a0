import { Buffer } from "node:buffer";

import { error } from "./errors.mjs";
import type { Language } from "./request.mjs";

/** An API's or a tool's reply, with secrets removed. */
export interface ApiResponse {
  status: number;
  headers: Record<string, string[]>;
  body: Uint8Array;
  /** The reply broke off, and body is only its start. */
  truncated?: boolean;
  json(): unknown;
}

/** What became of something that the code proposed to the gate. */
export interface Action {
  id: string;
  kind: string;
  target: string;
  status: "done" | "denied" | "pending" | "failed" | "unknown";
  policies: string[];
  reason: string;
  caller: string;
  user: string;
  /** A resumed run got this outcome from the record, and caused nothing. */
  replayed?: boolean;
  /** An API's reply. Only getAction and waitAction give it. */
  response?: ApiResponse;
}

/** A file that the code made or changed. */
export class OutputFile {
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
  readonly executable: boolean;
  readonly #content: Buffer;

  /** @internal */
  constructor(file: WireFile) {
    this.path = file.path;
    this.size = file.size;
    this.sha256 = file.sha256;
    this.executable = file.executable ?? false;
    this.#content = decode(file.content);
  }

  /** The file's bytes. Throws NotFound if the run was looked up after the retention period. */
  get content(): Uint8Array {
    if (this.#content.length !== this.size) throw error("not_found", `the content of ${JSON.stringify(this.path)} is no longer kept`);
    return this.#content;
  }

  /** The content as UTF-8. Throws if it is not. */
  get text(): string {
    return new TextDecoder("utf-8", { fatal: true }).decode(this.content);
  }
}

/** How to go on: wait for the actions in `waiting`, then resume the run `resume`. */
export interface Next {
  resume: string;
  waiting: string[];
  hint: string;
}

/** What one run produced. */
export interface Result {
  run_id: string;
  task: string;
  status: "ok" | "error" | "timeout" | "out_of_memory" | "lost" | "running";
  caller: string;
  user: string;
  exit_code: number;
  /** Explains a status that the code did not choose. */
  reason?: string;
  duration_ms: number;
  stdout: string;
  stderr: string;
  stdout_truncated: boolean;
  stderr_truncated: boolean;
  /** By path. */
  files: Map<string, OutputFile>;
  files_skipped: { path: string; reason: string }[];
  files_skipped_count?: number;
  /** The inputs that the code removed. */
  files_deleted: string[];
  actions: Action[];
  /** The entry that ended the run's audit chain. */
  receipt: { seq: number; hash: string };
  /** This is the result of an earlier request with the same idempotency key. */
  replayed?: boolean;
  /** Set from when the run ends with a pending action until it is resumed. */
  next?: Next;
  resumed_from?: string;
  resumed_by?: string;
  /** Names the proposal with which a resumed run departed from the record. */
  divergence?: string;
}

/** A piece of what the code wrote. It never splits a character. */
export interface Output {
  type: "stdout" | "stderr";
  text: string;
}

export type RunEvent = Output | { type: "result"; result: Result };

/** One thing that a task may ask of a target. */
export interface Operation {
  name: string;
  kind: string;
  target: string;
  /** A pattern such as "GET /v1/charges/{id}". For other kinds of action `key` takes its place, such as a tool's name. */
  request?: string;
  key?: string;
  graphql?: boolean;
  inputs: { name: string; type: string; optional?: boolean; from?: string; in?: "query" | "body" }[];
  other_fields?: string[];
  any_other_field?: boolean;
  cost?: number;
  limit?: { sum?: string; per_run?: number; per_day?: number; left_today?: number };
}

/** What a task allows. The budgets are in dollars, and absent where there is no limit. */
export interface Task {
  task: string;
  languages: Language[];
  timeout_ms: number;
  memory_bytes: number;
  disk_bytes: number;
  data: string[];
  /** The data that is also the read-only folder data/NAME. */
  mounted?: string[];
  stores: string[];
  boards: string[];
  apis: string[];
  /** The targets of the other kinds of action, under their key in the configuration, such as "tools". */
  targets?: Record<string, string[]>;
  /** All that may be asked of the targets that have operations. */
  operations?: Operation[];
  budget_per_run?: number;
  budget_per_day?: number;
}

/** Base64 from JSON, or bytes that were downloaded. */
type Content = string | Uint8Array | undefined;

export interface WireFile {
  path: string;
  size: number;
  sha256: string;
  executable?: boolean;
  content?: Content;
  url?: string;
}

export type WireResult = Omit<Result, "files"> & { files: WireFile[]; stdout_url?: string; stderr_url?: string; files_deleted_url?: string };
export type WireAction = Omit<Action, "response"> & { response?: Pick<ApiResponse, "status" | "headers" | "truncated"> & { body?: Content }; body_url?: string };

const decode = (content: Content = ""): Buffer => (typeof content === "string" ? Buffer.from(content, "base64") : Buffer.from(content));

export function toResult(wire: WireResult): Result {
  return { ...wire, files_deleted: wire.files_deleted ?? [], files: new Map((wire.files ?? []).map((file) => [file.path, new OutputFile(file)])) };
}

export function toAction({ response, ...action }: WireAction): Action {
  if (!response) return action;
  const body = decode(response.body);
  return { ...action, response: { ...response, body, json: () => JSON.parse(body.toString()) } };
}
