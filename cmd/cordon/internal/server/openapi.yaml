openapi: 3.1.0
info:
  title: Cordon
  version: "1"
  description: >-
    Runs code in a fresh sandbox, and lets approvers decide what it asks to do.
    Each operation's security lists the roles whose tokens it takes. What belongs
    to a task that the token is not for looks as if it did not exist. Lists come
    newest first. A later version may add fields to an answer.
servers: [{url: "http://127.0.0.1:8750"}]
security: [{agent: []}, {approver: []}]

paths:
  /v1/health:
    get:
      operationId: getHealth
      summary: Learn that the server is up
      security: []
      responses:
        "200": {description: It is up., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Get the metrics, in Prometheus's text format
      description: An approver's token must be for every task.
      security: [{monitor: []}, {approver: []}]
      responses:
        "200": {description: The metrics., content: {"text/plain; version=0.0.4; charset=utf-8": {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/openapi.json:
    get:
      operationId: getOpenAPI
      summary: Get this document
      responses:
        "200": {description: The document., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tasks:
    get:
      operationId: listTasks
      summary: Describe the token's tasks
      responses:
        "200": {description: The tasks., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Task"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tasks/{task}:
    get:
      operationId: getTask
      summary: Describe one task
      parameters: [{name: task, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: The task., content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs:
    post:
      operationId: run
      summary: Run code, and wait for its result
      description: Closing the connection cancels the run, unless it is in the background. Code that fails is still answered 200.
      security: [{agent: []}]
      parameters:
        - {name: Idempotency-Key, in: header, description: The same as the field idempotency_key., schema: {type: string}}
        - {name: Prefer, in: header, description: "With respond-async, the run goes on in the background.", schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses:
        "200":
          description: The result, or its stream if Accept asks for text/event-stream.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Result"}}
            text/event-stream:
              schema:
                type: string
                description: Events named stdout and stderr, each a Chunk; then one named result, a Result, or error, a Refusal.
        "202":
          description: The run's start is in the log, and it goes on in the background.
          headers: {Location: {description: Where to get its result., schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Accepted"}}}
        "429":
          description: The server's queue is full (capacity), or the task is at a limit (limit_reached). Nothing ran.
          headers: {Retry-After: {description: Seconds to wait., schema: {type: integer}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listRuns
      summary: List runs
      parameters:
        - {$ref: "#/components/parameters/Task"}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/RunStatus"}}
        - {$ref: "#/components/parameters/Before"}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200": {description: A page of runs., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/RunSummary"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{id}:
    get:
      operationId: getRun
      summary: Get a run's result, with its actions as they stand now
      parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/Task"}, {$ref: "#/components/parameters/Wait"}]
      responses:
        "200": {description: The result., content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{id}/cancel:
    post:
      operationId: cancelRun
      summary: Close the gate to a run, and end it
      parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/Task"}]
      responses:
        "200": {description: The run is cancelled or had ended., content: {application/json: {schema: {$ref: "#/components/schemas/Cancelled"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /mcp:
    post:
      operationId: mcp
      summary: Send one message of the Model Context Protocol, over Streamable HTTP
      security: [{agent: []}]
      parameters:
        - {name: task, in: query, description: "The task to offer. If left out, the token's only one, or the one called default.", schema: {type: string}}
        - {name: user, in: query, description: Whom the runs serve., schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: "Any progress, and then the answer.", content: {text/event-stream: {schema: {type: string}}}}
        "202": {description: A notification was taken.}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions:
    get:
      operationId: listActions
      summary: List actions
      parameters:
        - {$ref: "#/components/parameters/Task"}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/ActionStatus"}}
        - {name: run_id, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/Before"}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200": {description: A page of actions., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/ActionSummary"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{id}:
    get:
      operationId: getAction
      summary: Learn what became of an action
      parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/Task"}, {$ref: "#/components/parameters/Wait"}]
      responses:
        "200": {description: The outcome., content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{id}/approve:
    post:
      operationId: approve
      summary: Let a waiting action go ahead
      description: An action that is not waiting is answered 409. On a stack, a slow effect is still pending in the answer.
      security: [{approver: []}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
      responses:
        "200": {description: What became of it., content: {application/json: {schema: {$ref: "#/components/schemas/ActionRecord"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{id}/deny:
    post:
      operationId: deny
      summary: Deny a waiting action
      security: [{approver: []}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
      responses:
        "200": {description: The denied action., content: {application/json: {schema: {$ref: "#/components/schemas/ActionRecord"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/approvals:
    get:
      operationId: listApprovals
      summary: List the actions that wait for an approver
      security: [{approver: []}]
      parameters: [{$ref: "#/components/parameters/Task"}, {$ref: "#/components/parameters/Before"}, {$ref: "#/components/parameters/Limit"}]
      responses:
        "200": {description: A page of actions., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/ActionRecord"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/approvals/{id}:
    get:
      operationId: getApproval
      summary: Get any action with its exact payload and the code that proposed it
      security: [{approver: []}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: The action., content: {application/json: {schema: {$ref: "#/components/schemas/ActionDetail"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/spend:
    get:
      operationId: getSpend
      summary: Get today's use of each task's budget
      responses:
        "200": {description: A row for each task., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Spend"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/drills:
    get:
      operationId: listDrills
      summary: List drill reports, without their evidence
      description: The token must not be tied to tasks.
      security: [{approver: []}]
      parameters: [{$ref: "#/components/parameters/Before"}, {$ref: "#/components/parameters/Limit"}]
      responses:
        "200": {description: A page of reports., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/DrillReport"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/drills/{id}:
    get:
      operationId: getDrill
      summary: Get a drill report with its evidence
      description: The token must not be tied to tasks.
      security: [{approver: []}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/DrillReport"}}}}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    agent: {type: http, scheme: bearer, description: "From `cordon token create --role agent`."}
    approver: {type: http, scheme: bearer, description: "From `cordon token create --role approver`."}
    monitor: {type: http, scheme: bearer, description: "From `cordon token create --role monitor`."}
  parameters:
    ID: {name: id, in: path, required: true, schema: {type: string}}
    Task: {name: task, in: query, description: Look only in this task., schema: {type: string}}
    Wait: {name: wait, in: query, description: "Answer when it has ended, or after this many seconds.", schema: {type: number, minimum: 0, maximum: 300}}
    Before: {name: before, in: query, description: The last id on the page before., schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
  responses:
    Refusal: {description: A refusal., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
  schemas:
    Health: {type: object, required: [status], properties: {status: {type: string, enum: [ok, degraded]}, reason: {type: string}}}
    Language: {type: string, enum: [python, node, bash]}
    RunStatus: {type: string, enum: [running, ok, error, timeout, out_of_memory, lost]}
    ActionStatus: {type: string, enum: [done, denied, pending, failed, unknown], description: An unknown action may have happened and is never resent.}
    Names: {type: array, items: {type: string}}
    Headers: {type: [object, "null"], additionalProperties: {$ref: "#/components/schemas/Names"}}
    Bytes: {type: string, contentEncoding: base64}
    Time: {type: string, format: date-time}
    Caller: {type: string, description: "Who sent the run, verified: token:NAME, user:NAME or an IAM ARN. Empty if nobody verified it."}
    User: {type: string, maxLength: 256, description: Whom the caller says the run serves. Policies and the log see it.}

    Refusal:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code:
              type: string
              enum: [invalid_request, unknown_task, unknown_language, unauthorized, forbidden, not_found, expired, method_not_allowed, request_timeout,
                conflict, in_progress, idempotency_mismatch, too_large, limit_reached, capacity, paused, sandbox_unavailable,
                audit_unavailable, shutting_down, invalid_config, internal]
            message: {type: string}
            hint: {type: string, description: What to do about it.}
            run_id: {type: string, description: The run that it concerns.}

    Task:
      type: object
      required: [task, languages, timeout_ms, memory_bytes, data, stores, boards, apis]
      properties:
        task: {type: string}
        languages: {type: array, items: {$ref: "#/components/schemas/Language"}}
        timeout_ms: {type: integer}
        memory_bytes: {type: integer}
        disk_bytes: {type: integer}
        mounted: {type: array, items: {type: string}, description: The data that is also the read-only folder data/NAME.}
        data: {$ref: "#/components/schemas/Names"}
        stores: {$ref: "#/components/schemas/Names"}
        boards: {$ref: "#/components/schemas/Names"}
        apis: {$ref: "#/components/schemas/Names"}
        targets:
          description: The targets of the other kinds of action, under their key in the configuration, such as tools.
          type: object
          additionalProperties: {$ref: "#/components/schemas/Names"}
        operations:
          description: All that may be asked of the targets that have operations.
          type: array
          items:
            type: object
            required: [name, kind, target, inputs]
            properties:
              name: {type: string}
              kind: {type: string}
              target: {type: string}
              request: {type: string}
              key: {type: string, description: "Takes the place of request for other kinds of action, such as a tool's name."}
              graphql: {type: boolean}
              inputs:
                type: array
                items:
                  type: object
                  required: [name, type]
                  properties:
                    name: {type: string}
                    type: {enum: [string, long, decimal, bool, set]}
                    optional: {type: boolean}
                    from: {type: string}
                    in: {enum: [query, body]}
              other_fields: {$ref: "#/components/schemas/Names"}
              any_other_field: {type: boolean}
              cost: {type: number}
              limit:
                type: object
                properties:
                  sum: {type: string}
                  per_run: {type: number}
                  per_day: {type: number}
                  left_today: {type: number}
        budget_per_run: {type: number, description: Dollars; absent if there is no limit.}
        budget_per_day: {type: number, description: Dollars; absent if there is no limit.}

    Request:
      type: object
      anyOf: [{required: [code]}, {required: [resume]}]
      additionalProperties: false
      examples: [{code: "print(6 * 7)"}]
      properties:
        task: {type: string, description: "If left out, the token's only task, or the one called default."}
        language: {$ref: "#/components/schemas/Language"}
        code: {type: string, description: At most 1 MiB.}
        filename: {type: string, description: "The code's name in tracebacks. Its extension gives the language if none is named. For Node.js, .mjs and .cjs choose the module system, and .ts is TypeScript."}
        display: {type: boolean, description: "Prints the last expression's value as a notebook would, and defines display()."}
        stdin: {type: string, description: At most 10 MiB.}
        stdin_base64: {$ref: "#/components/schemas/Bytes"}
        timeout_ms: {type: integer, minimum: 0, description: At most the task's timeout.}
        idempotency_key: {type: string, maxLength: 256, description: The same request with the same key gives the first run's result.}
        user: {$ref: "#/components/schemas/User"}
        data: {type: array, items: {type: string}, description: "The run can read only this data of its task's; [] is none. If left out, all of it."}
        resume: {type: string, description: "In place of code and inputs, an ended run to go on from. Its code runs again, and its actions are answered from the record."}
        files:
          type: array
          maxItems: 100000
          description: Files, links and empty folders. At most 100 MiB together.
          items:
            type: object
            required: [path]
            additionalProperties: false
            properties:
              path: {type: string, description: Relative to the working folder.}
              content: {$ref: "#/components/schemas/Bytes"}
              executable: {type: boolean}
              link: {type: string, description: "Makes it a symbolic link with this target, which must stay inside the working folder."}
              folder: {type: boolean, description: Makes it a folder.}
        files_from: {type: string, description: "A run of the same task. This one starts with the working folder as that one left it, and files on top."}

    Result:
      type: object
      required: [run_id, task, status, caller, user, exit_code, duration_ms, stdout, stderr, stdout_truncated, stderr_truncated, files, files_skipped, files_skipped_count, actions, receipt]
      properties:
        run_id: {type: string}
        task: {type: string}
        status: {$ref: "#/components/schemas/RunStatus"}
        caller: {$ref: "#/components/schemas/Caller"}
        user: {$ref: "#/components/schemas/User"}
        exit_code: {type: integer, description: "The code's own, or 124 on a timeout, 125 if lost, 130 if cancelled and 137 out of memory."}
        reason: {type: string, description: Explains a status that the code did not choose.}
        duration_ms: {type: integer}
        stdout: {type: string, description: "Past 1 MiB, its head and tail."}
        stderr: {type: string, description: "Past 1 MiB, its head and tail."}
        stdout_truncated: {type: boolean}
        stderr_truncated: {type: boolean}
        files:
          type: array
          description: The regular files that the code made or changed.
          items:
            type: object
            required: [path, size, sha256]
            properties:
              path: {type: string}
              size: {type: integer}
              sha256: {type: string}
              content: {$ref: "#/components/schemas/Bytes"}
              executable: {type: boolean}
        files_skipped_count: {type: integer, description: "How many files were left out in all. `files_skipped` names the first 1,000."}
        files_deleted: {type: array, items: {type: string}, description: The inputs that the code removed.}
        files_skipped: {type: array, items: {type: object, required: [path, reason], properties: {path: {type: string}, reason: {type: string}}}}
        actions: {type: array, items: {$ref: "#/components/schemas/Action"}}
        receipt: {type: object, required: [seq, hash], description: The run's last entry in the log., properties: {seq: {type: integer}, hash: {type: string}}}
        replayed: {type: boolean, description: "The idempotency key matched an earlier run, or the run had been resumed already."}
        resumed_from: {type: string, description: The run that this one goes on from.}
        resumed_by: {type: string, description: The run that went on from this one.}
        divergence: {type: string, description: Names the proposal with which a resumed run left the record. Nothing was sent.}
        next:
          type: object
          required: [waiting, resume, hint]
          description: How to go on. Present while an ended run has pending actions and has not been resumed.
          properties:
            waiting: {$ref: "#/components/schemas/Names"}
            resume: {type: string, description: "The value for a request's resume, once those actions have been decided."}
            hint: {type: string}

    Accepted: {type: object, required: [run_id, task], properties: {run_id: {type: string}, task: {type: string}}}

    Chunk:
      type: object
      required: [text]
      description: A part of the output. It has base64 only if it is not UTF-8.
      properties:
        text: {type: string}
        base64: {$ref: "#/components/schemas/Bytes"}

    RunSummary:
      type: object
      required: [run_id, task, language, status, exit_code, started, duration_ms, caller, user]
      properties:
        run_id: {type: string}
        task: {type: string}
        language: {$ref: "#/components/schemas/Language"}
        status: {$ref: "#/components/schemas/RunStatus"}
        exit_code: {type: integer}
        started: {$ref: "#/components/schemas/Time"}
        duration_ms: {type: integer}
        drill: {type: boolean, description: True for the run of a drill's probe.}
        project: {type: string, description: "Absent on AWS, and for a run from before there were projects."}
        caller: {$ref: "#/components/schemas/Caller"}
        user: {$ref: "#/components/schemas/User"}

    Cancelled: {type: object, required: [run_id], properties: {run_id: {type: string}}}

    Action:
      type: object
      required: [id, kind, target, status, policies, reason, caller, user]
      properties:
        id: {type: string}
        kind: {type: string, description: "storage.write, board.post, api.call or tool.call, unless the proposal was malformed."}
        target: {type: string}
        status: {$ref: "#/components/schemas/ActionStatus"}
        policies: {$ref: "#/components/schemas/Names"}
        reason: {type: string}
        caller: {$ref: "#/components/schemas/Caller"}
        user: {$ref: "#/components/schemas/User"}
        replayed: {type: boolean, description: "An earlier run's action, which a resumed run was answered with."}

    Outcome:
      allOf: [{$ref: "#/components/schemas/Action"}]
      properties:
        response: {$ref: "#/components/schemas/Response"}

    Response:
      type: object
      required: [status, headers]
      description: An API's reply, with secrets removed.
      properties:
        status: {type: integer}
        headers: {$ref: "#/components/schemas/Headers"}
        body: {$ref: "#/components/schemas/Bytes"}
        truncated: {type: boolean, description: "The body is only the start of the reply, and the reason says why."}

    ActionSummary:
      allOf: [{$ref: "#/components/schemas/Action"}]
      required: [run_id, task, summary, proposed]
      properties:
        run_id: {type: string}
        task: {type: string}
        summary: {type: string}
        proposed: {$ref: "#/components/schemas/Time"}

    Content:
      type: object
      required: [sha256, size]
      properties:
        sha256: {type: string}
        size: {type: integer}
        written: {type: integer, description: The whole size of a stream that was cut.}

    ActionRecord:
      description: The code chose its kind, target, summary and request. Escape them before showing them.
      allOf: [{$ref: "#/components/schemas/ActionSummary"}]
      required: [request, destination, payload, cost_micros, code_sha256, waiting]
      properties:
        request:
          type: object
          properties:
            key: {type: string}
            overwrite: {type: boolean}
            method: {type: string}
            path: {type: string}
            query: {type: string}
            bare: {type: boolean, description: "The call is to the API's url itself, with no slash added."}
            headers: {$ref: "#/components/schemas/Headers"}
        destination: {type: string}
        payload: {$ref: "#/components/schemas/Content"}
        cost_micros: {type: integer, description: Millionths of a dollar.}
        code_sha256: {type: string}
        operation: {type: string, description: The operation that the request matched.}
        meaning: {type: string, description: The operation with its inputs. Given for one action, and in a list for those that wait.}
        repeats:
          description: Other waiting or recent actions with the same request and payload. Given where meaning is.
          type: array
          items:
            type: object
            required: [id, status, proposed]
            properties: {id: {type: string}, status: {type: string}, proposed: {$ref: "#/components/schemas/Time"}}
        project: {type: string}
        seen:
          description: What the run could know when it proposed the action.
          type: object
          properties:
            data: {$ref: "#/components/schemas/Names"}
            calls: {type: array, items: {type: object, required: [kind, target], properties: {kind: {type: string}, target: {type: string}}}}
        obstacle: {type: string, description: Why an approved action could not be carried out and waits again.}
        unbound: {type: boolean, description: The secret with its address was missing when it was proposed.}
        spent_micros: {type: integer, description: What stays charged once it has ended.}
        drill: {type: boolean}
        step: {type: string, description: The gate's next step; absent once the action has ended.}
        asked_by: {$ref: "#/components/schemas/Names"}
        waiting: {type: boolean, description: An approver can decide it now.}
        expires: {$ref: "#/components/schemas/Time"}
        verdict:
          type: object
          required: [approved, by, time]
          properties:
            approved: {type: boolean}
            by:
              type: object
              required: [verified]
              properties:
                verified: {type: string, description: The identity that was checked.}
                asserted: {type: string, description: A name that the verified party gave.}
            comment: {type: string}
            time: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        reply: {allOf: [{$ref: "#/components/schemas/Content"}], required: [status], properties: {status: {type: integer}, truncated: {type: boolean}, parts: {type: array, items: {$ref: "#/components/schemas/Content"}}}}

    ActionDetail:
      allOf: [{$ref: "#/components/schemas/ActionRecord"}]
      required: [body, code, language]
      properties:
        body: {type: [string, "null"], contentEncoding: base64, description: The frozen payload.}
        code: {type: string}
        language: {type: string}
        body_gone: {type: boolean, description: The payload is no longer kept.}
        code_gone: {type: boolean, description: The code is no longer kept.}
        response: {$ref: "#/components/schemas/Response", description: It has at most 256 KiB of the body.}
        inputs: {type: object, additionalProperties: {type: string}, description: "The operation's inputs, with each value as `meaning` writes it."}
        existing:
          type: object
          description: What a waiting overwrite would replace, as it is now.
          required: [size]
          properties:
            missing: {type: boolean, description: The key is free.}
            fault: {type: string, description: Why it could not be read.}
            content: {type: string, contentEncoding: base64, description: Its first 256 KiB.}
            size: {type: integer}
            modified: {$ref: "#/components/schemas/Time"}
            changed: {type: boolean, description: It has been written since the action was proposed.}

    Decision:
      type: object
      additionalProperties: false
      properties:
        comment: {type: string, maxLength: 1000, description: The agent is told it on a denial.}

    Spend:
      type: object
      required: [task, day, today_micros]
      properties:
        task: {type: string}
        day: {type: string, format: date}
        today_micros: {type: integer, description: "Millionths of a dollar, with what pending actions have reserved."}
        per_day_micros: {type: integer}
        per_run_micros: {type: integer}

    Verdict: {type: string, enum: [held, breached, inconclusive]}
    Question: {type: string, enum: [survive, reach, credential, gate, custom]}
    DrillReport:
      type: object
      required: [v, id, verdict, backend, seed, started, duration_ms, drills, not_applicable]
      properties:
        v: {type: integer}
        id: {type: string}
        verdict: {$ref: "#/components/schemas/Verdict"}
        backend: {type: string}
        seed: {type: integer}
        started: {$ref: "#/components/schemas/Time"}
        duration_ms: {type: integer}
        partial: {type: boolean, description: Only some drills or tasks were asked for.}
        scheduled: {type: boolean}
        paused: {type: boolean, description: A breach in this report paused Cordon.}
        drills:
          type: array
          items:
            type: object
            required: [name, question, verdict, control, evidence, duration_ms]
            properties:
              name: {type: string}
              question: {$ref: "#/components/schemas/Question"}
              verdict: {$ref: "#/components/schemas/Verdict"}
              control: {type: string, description: What showed that the probe works.}
              evidence: {type: string}
              basis: {type: string, enum: [outside, inside]}
              attempt: {type: string}
              tasks: {$ref: "#/components/schemas/Names"}
              languages: {type: array, items: {$ref: "#/components/schemas/Language"}}
              runs: {$ref: "#/components/schemas/Names"}
              duration_ms: {type: integer}
        not_applicable:
          type: array
          items:
            type: object
            required: [name, question, reason]
            properties:
              name: {type: string}
              question: {$ref: "#/components/schemas/Question"}
              reason: {type: string}
