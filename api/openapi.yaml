openapi: 3.0.3
info:
  title: busq
  version: "1"
  description: |
    A durable queue and an ephemeral bus. Any node answers any call. Options go in the query and data in the body;
    an unknown option or field is a 400 that names it. A body is read as JSON whatever its Content-Type.

    Each operation's `x-roles` lists the roles that may call it. Answers carry `Busq-Leader`, the leader's URL, when
    it is known. docs/http.md has the rules that all routes share.
servers:
  - url: /
security:
  - token: []
tags:
  - {name: queue, description: "The durable path. A success is on disk on a majority of nodes."}
  - {name: inspect, description: "Looking into queues, repairing them, and their history."}
  - {name: policies, description: "Defaults for the cluster, rules for queues, schedules, bindings and projects."}
  - {name: bus, description: "The ephemeral path. Only those listening now hear a message."}
  - {name: tokens, description: "Who may do what."}
  - {name: cluster, description: "Health, members and backups."}
paths:
  /v1/queues/{subject}/messages:
    post:
      operationId: push
      tags: [queue]
      summary: Push one message
      description: >-
        Meta comes from Busq-Meta, Busq-Meta-NAME, traceparent and tracestate headers.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/expiry"}
        - {$ref: "#/components/parameters/delay"}
        - {$ref: "#/components/parameters/at"}
        - {$ref: "#/components/parameters/entity"}
        - {$ref: "#/components/parameters/ifWaiting"}
        - {$ref: "#/components/parameters/priority"}
        - {$ref: "#/components/parameters/maxAttempts"}
        - {$ref: "#/components/parameters/retryDelay"}
        - {$ref: "#/components/parameters/maxRun"}
        - {$ref: "#/components/parameters/children"}
        - {$ref: "#/components/parameters/parent"}
        - {$ref: "#/components/parameters/hops"}
        - {$ref: "#/components/parameters/text"}
        - {$ref: "#/components/parameters/binary"}
        - {$ref: "#/components/parameters/meta"}
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/project"}
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "200":
          description: Kept. Nothing was stored, and the answer is of the entity's oldest waiting message.
          content: {application/json: {schema: {$ref: "#/components/schemas/Pushed"}}}
        "201":
          description: "Stored. A repeat that its Idempotency-Key answered has the header `Idempotent-Replayed: true`."
          content: {application/json: {schema: {$ref: "#/components/schemas/Pushed"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: peek
      tags: [inspect]
      summary: Look at messages without changing them
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/state"}
        - {$ref: "#/components/parameters/ofEntity"}
        - {$ref: "#/components/parameters/ofReason"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/MessagePage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues:
    post:
      operationId: pushBatch
      tags: [queue]
      summary: Push a batch, all or nothing
      description: >-
        With `delete` it finishes those receipts in the same step, and is `lock_lost`, storing nothing, unless every one
        holds. With `checkpoint` it stores that too, and is `changed`, storing nothing, unless the checkpoint still has that version.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/import"}
        - {$ref: "#/components/parameters/asRequests"}
        - {$ref: "#/components/parameters/sentAt"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
      responses:
        "201":
          description: Stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/PushedBatch"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listQueues
      tags: [inspect]
      summary: List the queues that hold something
      description: >-
        The counts may lag by a second, or until a large purge or a wave of deadlines has been worked off.
      x-roles: [service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/under"}
        - {$ref: "#/components/parameters/holding"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/QueuePage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{pattern}/take:
    post:
      operationId: take
      tags: [queue]
      summary: Hand out messages and remove them
      description: >-
        At most once: a lost answer loses its messages. Matching queues take turns.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/pattern"}
        - {$ref: "#/components/parameters/maxMessages"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The messages, or none if the wait ended.
          content: {application/json: {schema: {$ref: "#/components/schemas/Messages"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{pattern}/lock:
    post:
      operationId: lock
      tags: [queue]
      summary: Hand out messages under a lease
      description: >-
        At least once: a message comes back unless it is deleted before its lease lapses. The receipts in `delete` are
        deleted first, whether or not the call then waits or finds anything.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/pattern"}
        - {$ref: "#/components/parameters/maxMessages"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/lease"}
        - {$ref: "#/components/parameters/run"}
        - {$ref: "#/components/parameters/consumer"}
        - {$ref: "#/components/parameters/carrier"}
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Lock"}}}
      responses:
        "200":
          description: The messages, or none if the wait ended.
          content: {application/json: {schema: {$ref: "#/components/schemas/Messages"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/locks/delete:
    post:
      operationId: deleteLocked
      tags: [queue]
      summary: Delete locked messages
      description: >-
        Deleting what is gone succeeds, so the call can be repeated.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}
      responses:
        "200":
          description: At least one receipt held. If none did, the answer is `lock_lost`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/locks/extend:
    post:
      operationId: extend
      tags: [queue]
      summary: Renew leases, counted from now, and store progress
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/lease"}
        - {$ref: "#/components/parameters/detach"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Extend"}}}
      responses:
        "200":
          description: >-
            At least one receipt held. If none did, the answer is `lock_lost`. No lease reaches past its message's
            `run_until`, and `locked_until` is the latest of them.
          content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/locks/release:
    post:
      operationId: release
      tags: [queue]
      summary: Give locked messages back
      description: >-
        Without `delay`, the policy's retry delay applies.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/delay"}
        - {$ref: "#/components/parameters/readyAt"}
        - {$ref: "#/components/parameters/count"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Release"}}}
      responses:
        "200":
          description: At least one receipt held. If none did, the answer is `lock_lost`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/locks/watch:
    post:
      operationId: watchLocks
      tags: [queue]
      summary: Wait until a locked message is cancelled or its lock is lost
      description: >-
        It answers as soon as either list has a receipt. A lock is also lost when its lease or its `run_until` passes.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}
      responses:
        "200":
          description: Both lists are empty if the wait ended.
          content: {application/json: {schema: {$ref: "#/components/schemas/Watched"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{subject}/request:
    post:
      operationId: queueRequest
      tags: [queue]
      summary: Push a request that survives an outage
      description: >-
        An error reply gives `rejected`. A message that ends without an answer gives `no_reply`, or `cancelled`.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/expiry"}
        - {$ref: "#/components/parameters/delay"}
        - {$ref: "#/components/parameters/at"}
        - {$ref: "#/components/parameters/entity"}
        - {$ref: "#/components/parameters/ifWaiting"}
        - {$ref: "#/components/parameters/priority"}
        - {$ref: "#/components/parameters/maxAttempts"}
        - {$ref: "#/components/parameters/retryDelay"}
        - {$ref: "#/components/parameters/maxRun"}
        - {$ref: "#/components/parameters/children"}
        - {$ref: "#/components/parameters/parent"}
        - {$ref: "#/components/parameters/hops"}
        - {$ref: "#/components/parameters/text"}
        - {$ref: "#/components/parameters/binary"}
        - {$ref: "#/components/parameters/meta"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/project"}
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "200":
          description: Answered.
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        "202":
          description: Not answered yet.
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}:
    get:
      operationId: collectAnswer
      tags: [queue]
      summary: Collect a queued request's answer
      description: >-
        An outcome is kept for 24 hours.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Answered.
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        "202":
          description: Not answered yet.
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{subject}:
    get:
      operationId: showQueue
      tags: [inspect]
      summary: Count one queue's messages
      x-roles: [service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Zeros if the queue is unused.
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: purge
      tags: [inspect]
      summary: Delete all of a queue's messages in a state
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/purgeState"}
        - {$ref: "#/components/parameters/ofEntity"}
        - {$ref: "#/components/parameters/ofReason"}
        - {$ref: "#/components/parameters/asOf"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Purged.
          content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{subject}/count:
    get:
      operationId: countMessages
      tags: [inspect]
      summary: Count the messages that some options choose
      description: >-
        With `reason`, `since`, `until` or `as_of`, one call reads a bounded part of the queue. Follow `next`, with the first
        answer's `as_of`, and add the parts up.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/state"}
        - {$ref: "#/components/parameters/ofEntity"}
        - {$ref: "#/components/parameters/ofReason"}
        - {$ref: "#/components/parameters/pushedSince"}
        - {$ref: "#/components/parameters/pushedUntil"}
        - {$ref: "#/components/parameters/asOf"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The count, or a part of it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Count"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{subject}/stats:
    get:
      operationId: showQueueStats
      tags: [inspect]
      summary: A queue's figures for the last hour
      description: >-
        The node that answers keeps them in memory, from its start, for the 1,000 most recently active queues.
      x-roles: [service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Oldest first, the present minute included.
          content: {application/json: {schema: {$ref: "#/components/schemas/QueueStats"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/stats:
    get:
      operationId: listStats
      tags: [inspect]
      summary: Rank the recently active queues, to find the slow and the failing
      description: >-
        It sums the figures that `/v1/queues/{subject}/stats` gives by minute.
      x-roles: [service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/under"}
        - name: minutes
          in: query
          description: How many minutes to sum, the present one included.
          schema: {type: integer, minimum: 1, maximum: 60, default: 60}
        - name: sort
          in: query
          description: The figure whose highest values come first. `wait` and `run` mean the 99th percentile.
          schema: {type: string, enum: [pushed, done, failed, dead, expired, wait, run], default: pushed}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The queues in which anything happened in those minutes.
          content: {application/json: {schema: {$ref: "#/components/schemas/StatsList"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead-reasons:
    get:
      operationId: countDeadReasons
      tags: [inspect]
      summary: Count the dead by queue and reason
      description: >-
        One call reads a bounded part of the queues. Follow `next`, with the first answer's `as_of`, and add the parts up.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/under"}
        - {$ref: "#/components/parameters/ofReason"}
        - {$ref: "#/components/parameters/asOf"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The counts, or a part of them.
          content: {application/json: {schema: {$ref: "#/components/schemas/DeadReasons"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{subject}/messages/{id}:
    get:
      operationId: showMessage
      tags: [inspect]
      summary: Look at one message
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The message.
          content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteMessage
      tags: [inspect]
      summary: Delete one message by its id
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/force"}
        - {$ref: "#/components/parameters/asOf"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "204":
          description: Deleted.
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{subject}/redrive:
    post:
      operationId: redrive
      tags: [inspect]
      summary: Make dead messages ready
      description: >-
        With no body, all the dead.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/expired"}
        - {$ref: "#/components/parameters/ofEntity"}
        - {$ref: "#/components/parameters/ofReason"}
        - {$ref: "#/components/parameters/asOf"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Redrive"}}}
      responses:
        "200":
          description: Redriven.
          content: {application/json: {schema: {$ref: "#/components/schemas/Redriven"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{subject}/move:
    post:
      operationId: move
      tags: [inspect]
      summary: Move messages to another queue, or copy them there
      description: >-
        It takes what was there when it began, in order. At a limit it stops with that error, which has `moved`. A repeat
        under the same Idempotency-Key goes on from there, and counts all that were moved.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/to"}
        - {$ref: "#/components/parameters/moveState"}
        - {$ref: "#/components/parameters/ofEntity"}
        - {$ref: "#/components/parameters/pushedSince"}
        - {$ref: "#/components/parameters/pushedUntil"}
        - {$ref: "#/components/parameters/keep"}
        - {$ref: "#/components/parameters/ofReason"}
        - {$ref: "#/components/parameters/asOf"}
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Moved.
          content: {application/json: {schema: {$ref: "#/components/schemas/Moved"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/consumers:
    get:
      operationId: listConsumers
      tags: [inspect]
      summary: List who took or locked in the last hour
      description: >-
        The list starts empty after an election.
      x-roles: [service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/overlapping"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/ConsumerPage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/messages/{id}:
    get:
      operationId: findMessage
      tags: [inspect]
      summary: Look at one message, whichever queue holds it
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The message, as in a peek.
          content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/messages/{id}/status:
    get:
      operationId: showStatus
      tags: [queue]
      summary: Follow a message from its push to its end
      description: >-
        A message that has ended is known for as long as its history or its answer is kept. The token must be allowed to send
        to its subject or to receive from it; otherwise the message is `not_found`.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/afterStatus"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/messages/{id}/cancel:
    post:
      operationId: cancel
      tags: [queue]
      summary: Cancel a message, and all the children below it
      description: >-
        A message that is not locked is removed. A locked one stays locked, and a watch reports it: if its worker then deletes
        it, it is `done`, and a release or a lapse makes it `cancelled`. The asker of a queued request gets `cancelled`.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The status, also when the call is repeated or the message has already ended.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/messages/{id}/children:
    get:
      operationId: listChildren
      tags: [inspect]
      summary: List a message's children
      description: >-
        The children that are still stored, as in a peek. Those in queues that the token may not receive from are left out.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/MessagePage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/messages/{id}/copies:
    get:
      operationId: findCopies
      tags: [inspect]
      summary: Find a message's copies
      description: >-
        The other messages that one push made of the same message, while they are stored where it put them: its copies, or
        its original and the other copies. Queues that the token may not receive from are left out.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The copies.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredCopies"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/messages/{id}/history:
    get:
      operationId: history
      tags: [inspect]
      summary: What happened to one message
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/events:
    get:
      operationId: feed
      tags: [inspect]
      summary: Read or follow the project's events
      description: >-
        With neither `after` nor `since` it starts at the oldest.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/under"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: In log order. `next` is always a cursor.
          content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/settings:
    get:
      operationId: showSettings
      tags: [policies]
      summary: Read the cluster's settings
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: All settings.
          content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: changeSettings
      tags: [policies]
      summary: Change some settings
      x-roles: [admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}
      responses:
        "200":
          description: All settings.
          content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies:
    get:
      operationId: listPolicies
      tags: [policies]
      summary: List the project's policies
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Sorted by pattern.
          content: {application/json: {schema: {$ref: "#/components/schemas/Policies"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{pattern}:
    put:
      operationId: setPolicy
      tags: [policies]
      summary: Replace a pattern's policy
      description: >-
        Each field comes from the most specific matching policy that sets it.
      x-roles: [admin]
      parameters:
        - {$ref: "#/components/parameters/pattern"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}
      responses:
        "200":
          description: The policy.
          content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deletePolicy
      tags: [policies]
      summary: Remove a pattern's policy
      x-roles: [admin]
      parameters:
        - {$ref: "#/components/parameters/pattern"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "204":
          description: It has none now.
        default: {$ref: "#/components/responses/Problem"}
  /v1/schedules:
    get:
      operationId: listSchedules
      tags: [policies]
      summary: List the schedules that the token could have made
      description: >-
        With `search` or `subject`, a page may be short or empty although another follows.
      x-roles: [service, admin]
      parameters:
        - {name: search, in: query, description: "Only those whose name holds this text, in any case.", schema: {type: string}}
        - {name: subject, in: query, description: "Only those that push to this queue.", schema: {$ref: "#/components/schemas/Subject"}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/SchedulePage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/schedules/{name}:
    get:
      operationId: showSchedule
      tags: [policies]
      summary: Read a schedule
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/schedule"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The schedule.
          content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: setSchedule
      tags: [policies]
      summary: Make or replace a schedule
      description: >-
        Each due time pushes once, with `scheduled-for` in its meta. The same timing again keeps `next_at`.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/schedule"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ScheduleSpec"}}}
      responses:
        "200":
          description: The schedule.
          content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteSchedule
      tags: [policies]
      summary: Remove a schedule
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/schedule"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "204":
          description: There is none now.
        default: {$ref: "#/components/responses/Problem"}
  /v1/bindings:
    get:
      operationId: listBindings
      tags: [policies]
      summary: List the bindings that the token could have made
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/BindingPage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/checkpoints:
    get:
      operationId: listCheckpoints
      tags: [inspect]
      summary: List the checkpoints of all tokens
      x-roles: [admin]
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/CheckpointPage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/checkpoints/{name}:
    get:
      operationId: showCheckpoint
      tags: [queue]
      summary: Read one of the token's checkpoints
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/checkpointName"}
        - {$ref: "#/components/parameters/checkpointToken"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The checkpoint. One that does not exist has version 0.
          content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: setCheckpoint
      tags: [queue]
      summary: Store a checkpoint with no messages
      description: >-
        It is `changed` unless the checkpoint still has that version. A token may have 100 checkpoints in a project.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/checkpointName"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CheckpointWrite"}}}
      responses:
        "204":
          description: Stored. Its version is now one higher.
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteCheckpoint
      tags: [queue]
      summary: Remove a checkpoint that nothing uses any more
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/checkpointName"}
        - {$ref: "#/components/parameters/checkpointToken"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "204":
          description: It does not exist now.
        default: {$ref: "#/components/responses/Problem"}
  /v1/bindings/{subject}:
    put:
      operationId: setBinding
      tags: [policies]
      summary: Fill a queue with copies of what is pushed elsewhere
      description: >-
        The token must be allowed to receive `from` and to send to the queue.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BindingSpec"}}}
      responses:
        "200":
          description: The binding.
          content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteBinding
      tags: [policies]
      summary: Remove a queue's binding
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "204":
          description: It has none now. The copies stay.
        default: {$ref: "#/components/responses/Problem"}
  /v1/sqs-queues:
    get:
      operationId: listSQSQueues
      tags: [policies]
      summary: List the SQS queues that the token may send to or receive from
      description: A page holds at most 100, whatever `max` is.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/SQSQueuePage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sqs-queues/{name}:
    put:
      operationId: setSQSQueue
      tags: [policies]
      summary: Create an SQS queue, or replace its attributes and tags
      description: >-
        Attributes that are left out return to their defaults. The queue's messages stay. Only SQS's `DeleteQueue` removes it.
      x-roles: [service, admin]
      parameters:
        - {name: name, in: path, required: true, schema: {type: string, maxLength: 80}}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SQSQueueRule"}}}
      responses:
        "200":
          description: The queue, as the list shows it.
          content: {application/json: {schema: {$ref: "#/components/schemas/SQSQueueRule"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/projects:
    get:
      operationId: listProjects
      tags: [policies]
      summary: List the projects that have been used or have a limit
      x-roles: [monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/ProjectPage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/projects/{name}:
    get:
      operationId: showProject
      tags: [policies]
      summary: Show what one project holds and may hold
      description: >-
        A service may ask about its own project only.
      x-roles: [service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/projectName"}
      responses:
        "200":
          description: Zeros if the project is unused.
          content: {application/json: {schema: {$ref: "#/components/schemas/Project"}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: limitProject
      tags: [policies]
      summary: Limit the bytes of a project's messages
      x-roles: [admin]
      parameters:
        - {$ref: "#/components/parameters/projectName"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ProjectSpec"}}}
      responses:
        "200":
          description: The project.
          content: {application/json: {schema: {$ref: "#/components/schemas/Project"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bus/{subject}:
    post:
      operationId: send
      tags: [bus]
      summary: Send one message
      x-roles: [operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/scope"}
        - {$ref: "#/components/parameters/hops"}
        - {$ref: "#/components/parameters/text"}
        - {$ref: "#/components/parameters/meta"}
        - {$ref: "#/components/parameters/project"}
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "202":
          description: Sent.
          content: {application/json: {schema: {$ref: "#/components/schemas/Sent"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listen
      tags: [bus]
      summary: Listen for as long as the stream is open
      description: >-
        Here the subject may be a pattern.
      x-roles: [viewer, operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/subjectOrPattern"}
        - {$ref: "#/components/parameters/group"}
        - {$ref: "#/components/parameters/broadcasts"}
        - {$ref: "#/components/parameters/queued"}
        - {$ref: "#/components/parameters/requests"}
        - {$ref: "#/components/parameters/retained"}
        - {$ref: "#/components/parameters/accessToken"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: >-
            Each unnamed event is a BusMessage. A loss is an event named `dropped`; after a reconnect with Last-Event-ID its
            count is 0, for unknown.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bus:
    post:
      operationId: sendBatch
      tags: [bus]
      summary: Send messages in order
      x-roles: [operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SendBatch"}}}
      responses:
        "202":
          description: Sent.
          content: {application/json: {schema: {$ref: "#/components/schemas/SentBatch"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bus/{subject}/request:
    post:
      operationId: request
      tags: [bus]
      summary: Ask, and wait for the first reply
      description: >-
        It fails as soon as its fate is known, with `no_receiver`, `rejected`, `no_reply`, `receiver_busy` or `timeout`.
      x-roles: [operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/scope"}
        - {$ref: "#/components/parameters/hops"}
        - {$ref: "#/components/parameters/text"}
        - {$ref: "#/components/parameters/meta"}
        - {$ref: "#/components/parameters/timeout"}
        - {$ref: "#/components/parameters/project"}
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "200":
          description: The reply.
          content: {application/json: {schema: {$ref: "#/components/schemas/Response"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests:
    post:
      operationId: requestBatch
      tags: [bus]
      summary: Make several requests on the bus at once
      description: >-
        Each goes its own way, in no order. An error status means that none was sent.
      x-roles: [operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RequestBatch"}}}
      responses:
        "200":
          description: Each request's reply or error, written as soon as it is known.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcomes"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/replies:
    post:
      operationId: replyBatch
      tags: [bus]
      summary: Answer several requests, on the bus or queued
      description: >-
        Each succeeds or fails alone. An error status means that none was delivered.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ReplyBatch"}}}
      responses:
        "200":
          description: Each reply's outcome, written as soon as it is known.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcomes"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/replies/{reply_to}:
    post:
      operationId: reply
      tags: [bus]
      summary: Answer a request, on the bus or queued
      description: >-
        For a queued request it also deletes the message.
      x-roles: [device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/replyTo"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}
      responses:
        "204":
          description: Answered.
        default: {$ref: "#/components/responses/Problem"}
  /v1/subscriptions:
    post:
      operationId: subscribe
      tags: [bus]
      summary: Make a subscription that buffers between polls
      description: >-
        It belongs to its token, and ends after 30 s with no poll or stream open.
      x-roles: [viewer, operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Subscribe"}}}
      responses:
        "201":
          description: Every reachable node knows of it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscribed"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listSubscriptions
      tags: [bus]
      summary: List who listens in the project
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: From every reachable node.
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscriptions"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/subscriptions/{id}/messages:
    get:
      operationId: poll
      tags: [bus]
      summary: Poll a subscription, or stream it
      description: >-
        With `Accept: text/event-stream` it streams, and Last-Event-ID stands for `after`.
      x-roles: [viewer, operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/cursor"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/accessToken"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The messages that follow `after`.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Poll"}}
            text/event-stream: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/subscriptions/{id}:
    put:
      operationId: resubscribe
      tags: [bus]
      summary: Replace a subscription's patterns
      x-roles: [viewer, operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Patterns"}}}
      responses:
        "204":
          description: Replaced.
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: unsubscribe
      tags: [bus]
      summary: End a subscription
      x-roles: [viewer, operator, device, service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "204":
          description: Ended.
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens:
    post:
      operationId: issueToken
      tags: [tokens]
      summary: Issue a token
      description: >-
        It is no wider or longer-lived than its issuer, from which it takes what the body leaves out. It cannot be
        repeated, so an Idempotency-Key is a 400.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Issue"}}}
      responses:
        "201":
          description: The only time that the secret is shown.
          content: {application/json: {schema: {$ref: "#/components/schemas/Issued"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listTokens
      tags: [tokens]
      summary: List the tokens that the caller may revoke
      description: >-
        An admin sees every project unless it names one.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/max"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/TokenPage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens/{id}:
    delete:
      operationId: revokeToken
      tags: [tokens]
      summary: Revoke a token and those that it issued
      description: >-
        The schedules and bindings that those tokens made go on, and the answer names them. A rule records its maker by name,
        so those of another token with the same name are named too.
      x-roles: [service, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {name: rules, in: query, description: "Answer 200, with the rules in the body.", schema: {type: boolean, default: false}}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: Revoked, under `rules=true`.
          content: {application/json: {schema: {$ref: "#/components/schemas/RulesLeft"}}}
        "204":
          description: Revoked.
          headers:
            Busq-Rules-Left:
              description: "The first of the rules, if there are any, as in `schedule shop/nightly, binding shop/audit, 7 more`."
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens/{id}/rotate:
    post:
      operationId: rotateToken
      tags: [tokens]
      summary: Give a token a new secret
      description: >-
        The token keeps its id, rights, expiry, idempotency keys, subscriptions and the tokens that it issued. The token itself
        may call this, as may whoever could revoke it. An old secret works until the overlap ends, and cannot rotate again. It
        may repeat its own rotation, with the same random Idempotency-Key, until 24 hours after the overlap.
      x-roles: [viewer, operator, device, service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - name: overlap
          in: query
          description: How long the token's earlier secrets go on working at most. 0 to 30d; the default is 1h.
          schema: {$ref: "#/components/schemas/Duration"}
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: "Rotated. A repeat that its Idempotency-Key answered has the header `Idempotent-Replayed: true`."
          content: {application/json: {schema: {$ref: "#/components/schemas/Rotated"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/whoami:
    get:
      operationId: whoami
      tags: [tokens]
      summary: Describe the caller's token
      x-roles: [viewer, operator, device, service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The token.
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sqs-credentials:
    get:
      operationId: showSQSCredentials
      tags: [tokens]
      summary: The keys with which an Amazon SQS client acts as the caller's token
      description: They have the token's project, role, confinement and life. The SQS calls themselves are in docs/sqs.md.
      x-roles: [viewer, operator, device, service, monitor, admin]
      parameters:
        - {$ref: "#/components/parameters/project"}
      responses:
        "200":
          description: The same keys each time, also after a rotation of the admin token, until BUSQ_SQS_SECRET changes.
          content: {application/json: {schema: {$ref: "#/components/schemas/SQSCredentials"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/nodes:
    get:
      operationId: listNodes
      tags: [cluster]
      summary: List where the members serve the API
      description: >-
        The node answers from what it knows, also without a leader.
      x-roles: [viewer, operator, device, service, monitor, admin]
      responses:
        "200":
          description: The members.
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeURLs"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster:
    get:
      operationId: showCluster
      tags: [cluster]
      summary: The cluster as this node sees it
      x-roles: [monitor, admin]
      responses:
        "200":
          description: With or without a leader.
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/nodes:
    post:
      operationId: addNode
      tags: [cluster]
      summary: Add a member
      description: >-
        It joins as a learner, and votes once it has caught up.
      x-roles: [admin]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}
      responses:
        "201":
          description: Added.
          content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/nodes/{id}:
    delete:
      operationId: removeNode
      tags: [cluster]
      summary: Remove a member
      x-roles: [admin]
      parameters:
        - {$ref: "#/components/parameters/id"}
      responses:
        "204":
          description: Removed.
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/upgrade:
    post:
      operationId: upgrade
      tags: [cluster]
      summary: Put the newest format in force
      description: >-
        There is no way back. It is `upgrade_blocked` while a member is older or unreachable.
      x-roles: [admin]
      responses:
        "200":
          description: The format in force, also when it was already.
          content: {application/json: {schema: {$ref: "#/components/schemas/Upgraded"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/verify:
    post:
      operationId: verify
      tags: [cluster]
      summary: Compare every node's state at one log position
      x-roles: [admin]
      responses:
        "200":
          description: The digests.
          content: {application/json: {schema: {$ref: "#/components/schemas/Verified"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/backup:
    get:
      operationId: backup
      tags: [cluster]
      summary: Stream a consistent archive
      x-roles: [admin]
      responses:
        "200":
          description: A file for `busq restore`.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/profiles/{name}:
    get:
      operationId: profile
      tags: [cluster]
      summary: Profile this node
      x-roles: [admin]
      parameters:
        - {$ref: "#/components/parameters/profile"}
        - {$ref: "#/components/parameters/seconds"}
        - {$ref: "#/components/parameters/debug"}
        - {$ref: "#/components/parameters/gc"}
      responses:
        "200":
          description: A file for `go tool pprof` or `go tool trace`.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: showMetrics
      tags: [cluster]
      summary: This node's metrics
      x-roles: [monitor, admin]
      responses:
        "200":
          description: Prometheus text.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      operationId: health
      tags: [cluster]
      summary: For balancers
      security: []
      responses:
        "200":
          description: The node serves, leader or no leader, and has not been removed from its cluster.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      operationId: readiness
      tags: [cluster]
      summary: For rollouts
      description: >-
        A 503 is a Problem that also has the fields of Readiness.
      security: []
      responses:
        "200":
          description: The node knows a leader, votes and has caught up.
          content: {application/json: {schema: {$ref: "#/components/schemas/Readiness"}}}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: describe
      tags: [cluster]
      summary: This description
      security: []
      responses:
        "200":
          description: OpenAPI 3.0.
          content: {application/yaml: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /:
    get:
      operationId: showConsole
      tags: [cluster]
      summary: The console
      security: []
      responses:
        "200":
          description: A page, whose files are under /console/.
          content: {text/html: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    subject:
      name: subject
      in: path
      required: true
      description: The address.
      schema: {$ref: "#/components/schemas/Subject"}
    pattern:
      name: pattern
      in: path
      required: true
      description: The queues.
      schema: {$ref: "#/components/schemas/Pattern"}
    subjectOrPattern:
      name: subject
      in: path
      required: true
      description: What to hear.
      schema: {$ref: "#/components/schemas/Pattern"}
    id:
      name: id
      in: path
      required: true
      description: As an earlier answer gave it.
      schema: {type: string}
    replyTo:
      name: reply_to
      in: path
      required: true
      description: The request's `reply_to`.
      schema: {type: string}
    profile:
      name: name
      in: path
      required: true
      description: cpu, trace, heap, allocs, goroutine or another of the Go runtime.
      schema: {type: string}
    project:
      name: Busq-Project
      in: header
      description: The project in which an admin or a monitor acts. It is `default` otherwise.
      schema: {type: string}
    meta:
      name: Busq-Meta
      in: header
      description: The message's meta, form-encoded. It may be repeated, and wins over Busq-Meta-NAME.
      schema: {type: string, example: order_id=7&tenant.id=a}
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: A repeat within 10 minutes gets a push's first answer, or what a lock still holds.
      schema: {type: string, minLength: 1, maxLength: 255}
    expiry:
      name: expiry
      in: query
      description: Counted from the push, or `never`. The default is the policy's, then the cluster's.
      schema: {$ref: "#/components/schemas/Duration"}
    delay:
      name: delay
      in: query
      description: How long until the message is ready.
      schema: {$ref: "#/components/schemas/Duration"}
    hops:
      name: hops
      in: query
      description: The hops of the bus message that caused this one, plus one. Past 8 it is `hop_limit`.
      schema: {type: integer, minimum: 0, default: 0}
    text:
      name: text
      in: query
      description: The body is plain text, to become a JSON string.
      schema: {type: boolean, default: false}
    maxMessages:
      name: max
      in: query
      description: The most messages. An answer also stops at 8 MiB, or sooner if the node is short of room.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 1}
    max:
      name: max
      in: query
      description: The size of a page.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    wait:
      name: wait
      in: query
      description: How long to wait for something to answer with; 0 by default, and at most 60s. It ends at 57s at the latest.
      schema: {$ref: "#/components/schemas/Duration"}
    lease:
      name: lease
      in: query
      description: From 1s to 12h; 10m by default.
      schema: {$ref: "#/components/schemas/Duration"}
    under:
      name: pattern
      in: query
      description: The queues; `>` by default, so a confined token must give one.
      schema: {$ref: "#/components/schemas/Pattern"}
    after:
      name: after
      in: query
      description: The last answer's `next`.
      schema: {type: string}
    cursor:
      name: after
      in: query
      description: The last answer's `cursor`. It confirms what came before.
      schema: {type: integer, minimum: 0, default: 0}
    since:
      name: since
      in: query
      description: Where to start, in place of `after`.
      schema: {type: string, format: date-time}
    state:
      name: state
      in: query
      description: Which messages to show.
      schema: {type: string, enum: [ready, locked, delayed, dead, all], default: all}
    force:
      name: force
      in: query
      description: Delete it even if it is locked.
      schema: {type: boolean, default: false}
    count:
      name: count
      in: query
      description: "`false` gives the attempt back, and skips the policy's retry delay. It needs format 2."
      schema: {type: boolean, default: true}
    expired:
      name: expired
      in: query
      description: Also revive those past their expiry, and clear it.
      schema: {type: boolean, default: false}
    scope:
      name: scope
      in: query
      description: How far it travels.
      schema: {$ref: "#/components/schemas/Scope"}
    timeout:
      name: timeout
      in: query
      description: From 100ms to 60s; 5s by default. It ends at 57s at the latest.
      schema: {$ref: "#/components/schemas/Duration"}
    group:
      name: group
      in: query
      description: Subscriptions with the same group share messages.
      schema: {type: string}
    broadcasts:
      name: broadcasts
      in: query
      description: Hear other projects' messages of scope `all`, if the nodes run with `--broadcasts`.
      schema: {type: boolean, default: true}
    queued:
      name: queued
      in: query
      description: Hear copies of pushes.
      schema: {type: boolean, default: true}
    requests:
      name: requests
      in: query
      description: Hear requests, and answer them.
      schema: {type: boolean, default: false}
    accessToken:
      name: access_token
      in: query
      description: >-
        A viewer's or an operator's token, for a stream opened by EventSource. With it, a 429 or a 503 comes as a stream
        of one event named `refused`, so that EventSource tries again.
      schema: {type: string}
    name:
      name: name
      in: query
      description: Only tokens with exactly this name.
      schema: {type: string}
    seconds:
      name: seconds
      in: query
      description: How long cpu and trace record.
      schema: {type: integer, minimum: 1, maximum: 60, default: 10}
    debug:
      name: debug
      in: query
      description: Above 0, the others answer in text.
      schema: {type: integer, minimum: 0, maximum: 2, default: 0}
    gc:
      name: gc
      in: query
      description: Collect garbage first.
      schema: {type: integer, minimum: 0, maximum: 1, default: 0}
    purgeState:
      name: state
      in: query
      required: true
      description: Which messages to delete.
      schema: {type: string, enum: [ready, locked, delayed, dead, all]}
    at:
      name: at
      in: query
      description: When the message is ready, in place of `delay`. It needs an offset.
      schema: {type: string, format: date-time}
    entity:
      name: entity
      in: query
      description: What the message is about. An entity's messages go out one at a time, in push order.
      schema: {$ref: "#/components/schemas/Entity"}
    ifWaiting:
      name: if_waiting
      in: query
      description: What to do about the entity's waiting messages.
      schema: {$ref: "#/components/schemas/IfWaiting"}
    priority:
      name: priority
      in: query
      description: A higher one goes first.
      schema: {$ref: "#/components/schemas/Priority"}
    maxAttempts:
      name: max_attempts
      in: query
      description: After these the message is dead. 0 is no limit. The default is the policy's.
      schema: {type: integer, minimum: 0}
    retryDelay:
      name: retry_delay
      in: query
      description: The wait after the first failed attempt, which then doubles. The default is the policy's.
      schema: {$ref: "#/components/schemas/Duration"}
    maxRun:
      name: max_run
      in: query
      description: One attempt lasts at most this long, and then fails. It is at least 1s, or `never`. The default is the policy's.
      schema: {$ref: "#/components/schemas/Duration"}
    children:
      name: children
      in: query
      description: The message waits until at least this many children have been added to it, and all its children have ended.
      schema: {type: integer, minimum: 0, maximum: 10000000}
    parent:
      name: parent
      in: query
      description: The id of a message that waits for children. This message becomes its child.
      schema: {type: string}
    afterStatus:
      name: after
      in: query
      description: The last answer's `cursor`. With it, `wait` holds the call until the status has changed.
      schema: {type: string}
    binary:
      name: binary
      in: query
      description: The body is the payload as it is, and its Content-Type goes in the meta.
      schema: {type: boolean, default: false}
    import:
      name: import
      in: query
      description: Store the messages as a move does, and take the fields of a Draft that are only for an import. It is not for devices.
      schema: {type: boolean, default: false}
    ofEntity:
      name: entity
      in: query
      description: Only this entity's messages.
      schema: {$ref: "#/components/schemas/Entity"}
    ofReason:
      name: reason
      in: query
      allowEmptyValue: true
      description: Only the dead messages that have exactly this reason; if it is empty, those that have none. Where the call takes `state`, that must be `dead`.
      schema: {type: string, maxLength: 1024}
    asOf:
      name: as_of
      in: query
      description: A count's `as_of`. Only the messages that were stored by then and have kept their state since. Deleting any other by its id is `changed`. A binding's `as_of` also chooses those that have changed their state.
      schema: {type: string, minLength: 1}
    holding:
      name: state
      in: query
      description: Only the queues that hold a message in this state.
      schema: {type: string, enum: [ready, locked, delayed, dead, all], default: all}
    to:
      name: to
      in: query
      required: true
      description: Another queue.
      schema: {$ref: "#/components/schemas/Subject"}
    moveState:
      name: state
      in: query
      required: true
      description: Which messages to move. The locked and the expired stay.
      schema: {type: string, enum: [ready, delayed, dead, all]}
    pushedSince:
      name: since
      in: query
      description: Only those pushed at this time or later.
      schema: {type: string, format: date-time}
    pushedUntil:
      name: until
      in: query
      description: Only those pushed at this time or earlier.
      schema: {type: string, format: date-time}
    keep:
      name: keep
      in: query
      description: Leave the messages, and make plain copies.
      schema: {type: boolean, default: false}
    overlapping:
      name: pattern
      in: query
      description: Only consumers whose patterns overlap this one; `>` by default, so a confined token must give one.
      schema: {$ref: "#/components/schemas/Pattern"}
    retained:
      name: retained
      in: query
      description: Start with the newest message of each entity in each matching `retain` queue.
      schema: {type: boolean, default: false}
    schedule:
      name: name
      in: path
      required: true
      description: It is spelled like a subject.
      schema: {$ref: "#/components/schemas/Subject"}
    projectName:
      name: name
      in: path
      required: true
      description: One segment of a subject.
      schema: {type: string}
    run:
      name: run
      in: query
      description: "Lock each queue's next messages in order, also several of one entity or of an ordered queue. The queue hands out nothing else until they are settled or lapse. The lock is not an attempt, but a release of it is one, unless it has count=false."
      schema: {type: boolean, default: false}
    consumer:
      name: consumer
      in: query
      description: "The name that the list of consumers shows beside the token's."
      schema: {$ref: "#/components/schemas/Subject"}
    carrier:
      name: carrier
      in: query
      description: "Names the program that will store a run's messages elsewhere. If the lock lapses, any other carrier gets them with `in_doubt`."
      schema: {$ref: "#/components/schemas/Subject"}
    sentAt:
      name: sent_at
      in: query
      description: "The time on the cluster's clock from which the messages' own expiries count. A message with no time left is stored as expired."
      schema: {$ref: "#/components/schemas/Time"}
    detach:
      name: detach
      in: query
      description: "Take the messages out of their run. They stay locked, and their queue goes on without them."
      schema: {type: boolean, default: false}
    readyAt:
      name: at
      in: query
      description: "When the messages are ready again, in place of `delay`."
      schema: {$ref: "#/components/schemas/Time"}
    asRequests:
      name: requests
      in: query
      description: "Make each message a queued request, whose answer is collected under its id."
      schema: {type: boolean, default: false}
    checkpointName:
      name: name
      in: path
      required: true
      description: "The checkpoint's name, which is spelled like a subject."
      schema: {$ref: "#/components/schemas/Subject"}
    checkpointToken:
      name: token
      in: query
      description: "For an admin, the id of the token that the checkpoint belongs to."
      schema: {type: string}
  requestBodies:
    Payload:
      description: The payload. An empty body is null.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Payload"}}
        text/plain: {schema: {type: string}}
        application/octet-stream: {schema: {type: string, format: binary}}
  responses:
    Problem:
      description: An error. 429 and 503 carry Retry-After.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  schemas:
    Subject:
      type: string
      description: A dotted address of at most 16 segments.
      maxLength: 200
      pattern: '^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+){0,15}$'
      example: line1.motor.start
    Pattern:
      type: string
      description: A subject in which a segment may be `*` (exactly one) or, last only, `>` (one or more).
      maxLength: 200
      pattern: '^(([A-Za-z0-9_-]+|\*)\.){0,15}([A-Za-z0-9_-]+|\*|>)$'
      example: line1.*.start
    Duration:
      type: string
      description: As in 250ms, 30s, 10m, 1h30m or 7d. An expiry may be `never`.
      pattern: '^(0|never|(([0-9]+\.?[0-9]*|\.[0-9]+)(ms|s|m|h|d))+)$'
      example: 30s
    Time:
      type: string
      format: date-time
      description: In UTC, with milliseconds.
      pattern: '\.[0-9]{3}Z$'
    TimeOrNull: {type: string, format: date-time, nullable: true, description: Null for never or none.}
    Next: {type: string, nullable: true, description: "The following page's `after`, or null on the last."}
    Payload:
      nullable: true
      description: >-
        Any JSON value of at most 256 levels, and of at most 262,144 bytes or its queue's `max_payload`. It comes back byte
        for byte. Beside `binary` it is a string of base64.
    Meta:
      type: object
      description: At most 16 entries and 4 KiB in all, except in a message that was sent through SQS or imported. A link's `pushed-at` and `pushed-by` do not count.
      maxProperties: 18
      additionalProperties: {type: string}
    Scope:
      type: string
      description: "`all`, the default, also reaches other projects' subscriptions that hear broadcasts, if the nodes run with `--broadcasts`."
      enum: [all, project]
    Role: {type: string, enum: [viewer, operator, device, service, monitor, admin]}
    Code:
      type: string
      enum: [
        invalid_subject, invalid_payload, invalid_request, unauthorized, forbidden, not_found, no_receiver,
        subscription_gone, request_gone, method_not_allowed, too_large, lock_lost, locked, hop_limit, key_reused,
        rejected, no_reply, rate_limited, receiver_busy, queue_full, overloaded, unavailable, outcome_unknown, timeout,
        disk_full, upgrade_needed, upgrade_blocked, project_full, changed, cancelled, parent_not_waiting, internal]
    Problem:
      type: object
      description: RFC 9457. `details` is what a receiver attached to its rejection.
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {$ref: "#/components/schemas/Code"}
        detail: {type: string, description: "The cause and the fix, for people."}
        details: {$ref: "#/components/schemas/Payload"}
        id: {type: string, description: "The queued request that was rejected or got no reply."}
        moved: {type: integer, description: "How many messages a move had moved when it stopped."}
    Draft:
      type: object
      required: [subject, payload]
      properties:
        subject: {$ref: "#/components/schemas/Subject"}
        payload: {$ref: "#/components/schemas/Payload"}
        expiry: {$ref: "#/components/schemas/Duration"}
        delay: {$ref: "#/components/schemas/Duration"}
        meta: {$ref: "#/components/schemas/Meta"}
        hops: {type: integer}
        entity: {$ref: "#/components/schemas/Entity"}
        priority: {$ref: "#/components/schemas/Priority"}
        binary: {type: boolean}
        if_waiting: {$ref: "#/components/schemas/IfWaiting"}
        at: {type: string, format: date-time}
        max_attempts: {type: integer, minimum: 0, description: "In place of the policy's. 0 is no limit."}
        retry_delay: {$ref: "#/components/schemas/Duration"}
        max_run: {$ref: "#/components/schemas/Duration"}
        children: {type: integer, minimum: 0, maximum: 10000000, description: "It waits for at least this many children, and until all have ended."}
        parent:
          description: The id of a stored message, or in a batch the position of an earlier one, from 0.
          oneOf: [{type: string}, {type: integer, minimum: 0}]
        dead: {type: boolean, description: "Only in an import, like the next six."}
        reason: {type: string}
        origin: {$ref: "#/components/schemas/Subject"}
        expires_at: {type: string, format: date-time}
        retrying: {type: boolean, description: "Its delay is the wait for a retry, which holds up the messages behind it."}
        been_dead: {type: boolean, description: "It has been dead before, so expiry makes it dead again."}
        progress: {$ref: "#/components/schemas/Progress"}
    Batch:
      type: object
      required: [messages]
      properties:
        messages: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Draft"}}
        delete: {type: array, items: {type: string}, description: "Receipts to finish in the same step."}
        checkpoint: {$ref: "#/components/schemas/CheckpointWrite"}
    CheckpointWrite:
      type: object
      required: [version, value]
      properties:
        name: {type: string, description: "Required in a batch. A PUT has it in its path."}
        version: {type: integer, minimum: 0, description: "The version that was read. The new version is one higher."}
        value: {description: "Any JSON of at most 256 KiB."}
    Checkpoint:
      type: object
      required: [name, version, now]
      properties:
        name: {type: string}
        version: {type: integer}
        now: {$ref: "#/components/schemas/Time"}
        value: {description: "The JSON that was stored."}
        ids: {type: array, items: {type: string}, description: "The ids of the batch that was stored with this version."}
        updated_at: {$ref: "#/components/schemas/Time"}
    ListedCheckpoint:
      type: object
      required: [name, token, by, version, bytes, updated_at]
      properties:
        name: {type: string}
        token: {type: string, description: "The id of the token that it belongs to."}
        by: {type: string, description: "That token's name."}
        version: {type: integer}
        bytes: {type: integer, description: "What it counts toward the project's quota."}
        updated_at: {$ref: "#/components/schemas/Time"}
    CheckpointPage:
      type: object
      required: [checkpoints, next]
      properties:
        checkpoints: {type: array, items: {$ref: "#/components/schemas/ListedCheckpoint"}}
        next: {$ref: "#/components/schemas/Next"}
    Pushed:
      type: object
      required: [id, expires_at]
      properties:
        id: {type: string}
        expires_at: {$ref: "#/components/schemas/TimeOrNull"}
        kept: {type: boolean}
        replaced: {type: integer, description: "The messages that it removed."}
        copies: {type: object, additionalProperties: {type: string}, description: "The id of each copy, by its queue."}
    PushedBatch:
      type: object
      required: [ids]
      properties:
        ids: {type: array, items: {type: string}}
        kept: {type: array, items: {type: integer}, description: "The positions of the messages that were not stored."}
        replaced: {type: integer, description: "The messages that it removed."}
    Message:
      type: object
      description: A lock adds `receipt`, `locked_until` and, for a request, `reply_to`. A peek adds `state`. Under a `max_run`, a locked message has `run_until`, when its attempt fails.
      required: [id, subject, payload, attempts, pushed_at, expires_at]
      properties:
        id: {type: string, description: "Within a queue, ids sort as text in push order."}
        subject: {$ref: "#/components/schemas/Subject"}
        payload: {$ref: "#/components/schemas/Payload"}
        meta: {$ref: "#/components/schemas/Meta"}
        attempts: {type: integer, description: "The times that it was handed out, this one included."}
        pushed_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/TimeOrNull"}
        receipt: {type: string}
        locked_until: {$ref: "#/components/schemas/Time"}
        run_until: {$ref: "#/components/schemas/Time"}
        reply_to: {type: string}
        hops: {type: integer, description: "In a lock: the hops that it was pushed with."}
        carried_before: {type: boolean, description: "In a carrier's lock: some carrier, perhaps this one, may have stored it elsewhere."}
        in_doubt: {type: boolean, description: "In a carrier's lock: another carrier may have stored it elsewhere."}
        state: {type: string, enum: [ready, locked, delayed, dead]}
        ready_at: {$ref: "#/components/schemas/Time"}
        reason: {type: string, description: "Why it died, or else why it was last released."}
        retrying: {type: boolean, description: "In a peek: it waits for a retry, which holds up the messages behind it."}
        been_dead: {type: boolean, description: "In a peek: a redrive or a move has revived it, so expiry makes it dead again."}
        cancelling: {type: boolean, description: "In a peek: it was cancelled while locked, and ends when its lock does."}
        entity: {$ref: "#/components/schemas/Entity"}
        priority: {$ref: "#/components/schemas/Priority"}
        binary: {type: boolean}
        origin: {type: string, description: "The subject that a binding's copy was pushed to."}
        first_id: {type: string, description: "The id of a moved message in its first queue."}
        by: {type: string, description: "The name of the token that pushed it."}
        max_attempts: {type: integer, description: "Its own, if it was pushed with one, like the next two."}
        retry_delay: {$ref: "#/components/schemas/Duration"}
        max_run: {$ref: "#/components/schemas/Duration"}
        progress: {$ref: "#/components/schemas/Progress"}
        children: {$ref: "#/components/schemas/ChildCounts"}
        parent: {type: string, description: "The id of the message that it is a child of."}
    Messages:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        failed: {type: array, items: {type: string}, description: "The receipts of a lock's `delete` that no longer hold."}
    Lock:
      type: object
      properties:
        delete: {type: array, maxItems: 1000, items: {type: string}, description: "Receipts to delete first."}
    MessagePage:
      type: object
      required: [messages, next]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        blocked: {type: array, items: {type: string}, description: "The ids of the ready messages that wait behind another of their entity."}
        next: {$ref: "#/components/schemas/Next"}
    Receipts:
      type: object
      required: [receipts]
      properties:
        receipts: {type: array, minItems: 1, maxItems: 1000, items: {type: string}}
    Extend:
      type: object
      required: [receipts]
      properties:
        receipts: {type: array, minItems: 1, maxItems: 1000, items: {type: string}}
        progress: {$ref: "#/components/schemas/Progress"}
    Progress:
      nullable: true
      description: Any JSON value of at most 1,024 bytes. The holder of a lock stores it with the message, and it stays for the next attempt.
    Watched:
      type: object
      required: [cancelled, lost]
      properties:
        cancelled: {type: array, items: {type: string}, description: "The receipts that still hold, but whose messages have been cancelled."}
        lost: {type: array, items: {type: string}, description: "The receipts that no longer hold."}
    Status:
      type: object
      description: "`result` is the answer to a queued request."
      required: [state, attempts, cursor]
      properties:
        state:
          type: string
          description: The first four are those of a stored message. The others say how it ended.
          enum: [ready, delayed, locked, dead, done, cancelled, expired, moved, removed]
        attempts: {type: integer}
        progress: {$ref: "#/components/schemas/Progress"}
        reason: {type: string, description: "Why it died or was last released, or why a queued request was rejected."}
        children: {$ref: "#/components/schemas/ChildCounts"}
        result: {$ref: "#/components/schemas/Payload"}
        cursor: {type: string, description: "The next `after`."}
    ChildCounts:
      type: object
      description: A child that dies, or ends in any other way than `done`, counts as failed.
      required: [total, done, failed]
      properties:
        total: {type: integer}
        done: {type: integer}
        failed: {type: integer}
    Release:
      type: object
      required: [receipts]
      properties:
        receipts: {type: array, minItems: 1, maxItems: 1000, items: {type: string}}
        reason: {type: string, description: "Its first 1,024 bytes are kept."}
        dead: {type: boolean, description: "Give up on the messages."}
    Settled:
      type: object
      required: [failed]
      properties:
        failed: {type: array, items: {type: string}, description: "The receipts that no longer hold."}
        locked_until: {$ref: "#/components/schemas/Time"}
    Answer:
      type: object
      required: [id]
      properties:
        id: {type: string}
        payload: {$ref: "#/components/schemas/Payload"}
        by: {type: string, description: "The name of the token that answered."}
        replaced: {type: integer, description: "The messages that it removed."}
    Counts:
      type: object
      required: [ready, locked, delayed, dead, bytes]
      properties:
        ready: {type: integer}
        locked: {type: integer}
        delayed: {type: integer}
        dead: {type: integer}
        bytes: {type: integer}
    Queue:
      type: object
      description: A list leaves out `policy`, the result of all that match.
      required: [subject, ready, locked, delayed, dead, bytes, oldest_ready_at]
      properties:
        subject: {$ref: "#/components/schemas/Subject"}
        ready: {type: integer}
        locked: {type: integer}
        delayed: {type: integer}
        dead: {type: integer}
        bytes: {type: integer}
        oldest_ready_at: {$ref: "#/components/schemas/TimeOrNull"}
        available: {type: integer, description: "How many messages could be locked now."}
        held_by:
          type: array
          description: Why `available` is less than `ready`, if it is.
          items: {type: string, enum: [paused, rate, max_locked, ordered, entities]}
        paused: {type: boolean, description: "Present if the queue's policy pauses it."}
        retain: {type: boolean, description: "Present if the queue's policy retains."}
        policy: {$ref: "#/components/schemas/Policy"}
        sqs: {$ref: "#/components/schemas/SQSQueue"}
    QueueStats:
      type: object
      required: [minutes]
      properties:
        minutes: {type: array, items: {$ref: "#/components/schemas/QueueMinute"}}
    QueueMinute:
      type: object
      description: "`wait_ms` is how long messages were ready before they were handed out, and `run_ms` how long attempts lasted."
      required: [at, pushed, done, failed, dead, expired, wait_ms, run_ms]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        pushed: {type: integer}
        done: {type: integer}
        failed: {type: integer, description: "It counts attempts."}
        dead: {type: integer}
        expired: {type: integer}
        wait_ms: {$ref: "#/components/schemas/Percentiles"}
        run_ms: {$ref: "#/components/schemas/Percentiles"}
    StatsList:
      type: object
      description: "`since` is when the node that answered started. It knows nothing earlier."
      required: [since, queues]
      properties:
        since: {$ref: "#/components/schemas/Time"}
        queues: {type: array, items: {$ref: "#/components/schemas/QueueFigures"}}
    QueueFigures:
      type: object
      description: The counts are sums over some minutes. Each percentile is that of the minute in which it was highest.
      required: [subject, pushed, done, failed, dead, expired, wait_ms, run_ms]
      properties:
        subject: {type: string}
        pushed: {type: integer}
        done: {type: integer}
        failed: {type: integer, description: "It counts attempts."}
        dead: {type: integer}
        expired: {type: integer}
        wait_ms: {$ref: "#/components/schemas/Percentiles"}
        run_ms: {$ref: "#/components/schemas/Percentiles"}
    Percentiles:
      type: object
      description: In milliseconds. They are 0 if nothing was measured.
      required: [p50, p99]
      properties:
        p50: {type: integer}
        p99: {type: integer}
    SQSQueue:
      type: object
      description: What a queue has been given through the SQS API, if it was created there. A list leaves it out.
      required: [attributes, tags]
      properties:
        attributes: {type: object, additionalProperties: {type: string}}
        tags: {type: object, additionalProperties: {type: string}}
    SQSQueueRule:
      type: object
      description: All that is needed to create an SQS queue. A name that ends in `.fifo` makes a FIFO queue.
      properties:
        name: {type: string}
        attributes:
          type: object
          description: By SQS's names. Answers leave out those that have their default values.
          additionalProperties: {type: string}
        tags: {type: object, additionalProperties: {type: string}}
    SQSQueuePage:
      type: object
      required: [queues, next]
      properties:
        queues: {type: array, items: {$ref: "#/components/schemas/SQSQueueRule"}}
        next: {$ref: "#/components/schemas/Next"}
    Count:
      type: object
      required: [ready, locked, delayed, dead, as_of, next]
      properties:
        ready: {type: integer}
        locked: {type: integer}
        delayed: {type: integer}
        dead: {type: integer}
        as_of: {type: string, description: "The position that the counts hold for."}
        next: {$ref: "#/components/schemas/Next"}
    DeadReason:
      type: object
      required: [subject, reason, count, expired, oldest_id, oldest_pushed_at]
      properties:
        subject: {$ref: "#/components/schemas/Subject"}
        reason: {type: string}
        count: {type: integer}
        expired: {type: integer, description: "How many of them are past their expiry."}
        oldest_id: {type: string}
        oldest_pushed_at: {$ref: "#/components/schemas/Time"}
    DeadReasons:
      type: object
      required: [reasons, as_of, next]
      properties:
        reasons: {type: array, items: {$ref: "#/components/schemas/DeadReason"}}
        as_of: {type: string, description: "The position that the counts hold for."}
        next: {$ref: "#/components/schemas/Next"}
    StoredCopies:
      type: object
      required: [copies]
      properties:
        copies: {type: object, additionalProperties: {type: string}, description: "Each one's id, by the subject of its queue."}
    NodeURLs:
      type: object
      required: [node, nodes]
      properties:
        node: {type: string, description: "The id of the node that answered."}
        nodes:
          type: array
          items:
            type: object
            required: [id, url]
            properties:
              id: {type: string}
              url: {type: string, description: "Empty until the node that answered has heard from it."}
    QueuePage:
      type: object
      description: "`totals` covers every page."
      required: [queues, totals, next]
      properties:
        queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}
        totals: {$ref: "#/components/schemas/Counts"}
        next: {$ref: "#/components/schemas/Next"}
    Purged:
      type: object
      required: [deleted]
      properties:
        deleted: {type: integer}
    Redrive:
      type: object
      required: [ids]
      properties:
        ids: {type: array, minItems: 1, maxItems: 1000, items: {type: string}}
    Redriven:
      type: object
      required: [redriven, expired]
      properties:
        redriven: {type: integer}
        expired: {type: integer, description: "Those left dead because they are past their expiry."}
    Event:
      type: object
      required: [type, at, subject, ids]
      properties:
        type:
          type: string
          enum: [pushed, locked, extended, released, lapsed, deleted, taken, expired, dead, redriven, replied, purged, replaced, moved, skipped,
            cancelling, cancelled]
        at: {$ref: "#/components/schemas/Time"}
        subject: {$ref: "#/components/schemas/Subject"}
        ids: {type: array, items: {type: string}, description: "They may be those of several calls. A purge names none."}
        by: {type: string, description: "The token's name."}
        reason: {type: string, description: "For `moved` the other queue, and for `skipped` the one that got no copy."}
    Events:
      type: object
      required: [events]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {type: string}
        gap: {type: boolean, description: "The answer reaches back past what is kept."}
    Settings:
      type: object
      description: A `history_retention` of 0 turns history off.
      properties:
        default_expiry: {$ref: "#/components/schemas/Duration"}
        history_retention: {$ref: "#/components/schemas/Duration"}
    Policy:
      type: object
      description: "`retry_delay` doubles with each attempt, up to `max_retry_delay`. A hash of the id then adds up to a fifth. `max_run` is the longest that one attempt lasts: at least 1s, or 0 for no limit."
      properties:
        pattern: {$ref: "#/components/schemas/Pattern"}
        default_expiry: {$ref: "#/components/schemas/Duration"}
        max_attempts: {type: integer, description: "After these a message is dead. 0 is no limit."}
        retry_delay: {$ref: "#/components/schemas/Duration"}
        max_run: {$ref: "#/components/schemas/Duration"}
        max_retry_delay: {$ref: "#/components/schemas/Duration"}
        max_messages: {type: integer, description: "A push past it is `queue_full`. 0 is no limit."}
        ordered: {type: boolean, description: "Hand out one message at a time, in order."}
        max_locked: {type: integer, description: "The most that are locked at once. 0 is no limit."}
        rate: {type: string, example: 10/1s, description: "The most hand-outs in any stretch of that length."}
        paused: {type: boolean, description: "Hand nothing out."}
        max_payload: {type: integer, minimum: 1, maximum: 4194304}
        copy_only: {type: boolean, description: "Store a push only in the queues that are bound to it."}
        retain: {type: boolean, description: "Keep only the last message of each entity."}
    Policies:
      type: object
      required: [policies]
      properties:
        policies: {type: array, items: {$ref: "#/components/schemas/Policy"}}
    Entity: {type: string, minLength: 1, description: "At most 256 bytes, compared exactly.", example: cart-7}
    Priority: {type: integer, minimum: 0, maximum: 9}
    IfWaiting:
      type: string
      description: "`keep` stores nothing if one waits, and `replace` removes all that are not locked. Both need an entity. A binding's copy considers only messages of its own origin, except under `retain`."
      enum: [add, keep, replace]
    Moved:
      type: object
      required: [moved, left]
      properties:
        moved: {type: integer}
        left:
          type: integer
          description: >-
            The chosen messages that it could not move: the locked, the expired dead, and those that wait behind a
            message that stays.
    Consumer:
      type: object
      required: [by, pattern, waiting, last_seen]
      properties:
        by: {type: string, description: "The token's name."}
        name: {type: string, description: "What it calls itself, with the option `consumer`."}
        pattern: {$ref: "#/components/schemas/Pattern"}
        waiting: {type: integer, description: "Its calls that wait now."}
        last_seen: {$ref: "#/components/schemas/Time"}
        locked_until: {type: string, format: date-time, description: "When its lease ends, while it holds one of the messages that it locked last."}
    ConsumerPage:
      type: object
      required: [consumers, next]
      properties:
        consumers: {type: array, items: {$ref: "#/components/schemas/Consumer"}}
        next: {$ref: "#/components/schemas/Next"}
    ScheduleSpec:
      type: object
      description: It has `cron`, or `every` of at least 1s. Its message has no `at`.
      required: [message]
      properties:
        cron: {type: string, example: 0 2 * * *, description: "Five fields, or `@daily` and its like."}
        every: {$ref: "#/components/schemas/Duration"}
        timezone: {type: string, default: UTC, example: Europe/Berlin}
        message: {$ref: "#/components/schemas/Draft"}
        paused: {type: boolean, description: "Stops its pushes, and makes `next_at` null. Resuming does not make up for them."}
    Schedule:
      type: object
      required: [name, timezone, message, next_at, last_at, last_error]
      properties:
        name: {$ref: "#/components/schemas/Subject"}
        cron: {type: string, example: 0 2 * * *, description: "Five fields, or `@daily` and its like."}
        every: {$ref: "#/components/schemas/Duration"}
        timezone: {type: string, default: UTC, example: Europe/Berlin}
        message: {$ref: "#/components/schemas/Draft"}
        paused: {type: boolean, description: "Stops its pushes, and makes `next_at` null. Resuming does not make up for them."}
        by: {type: string, description: "The name of the token that made it."}
        next_at: {$ref: "#/components/schemas/TimeOrNull"}
        last_at: {$ref: "#/components/schemas/TimeOrNull"}
        last_error: {type: string, nullable: true, description: "Why the last run has pushed nothing: it was refused, and is tried again until the next is due, or it was too late for its expiry."}
    SchedulePage:
      type: object
      required: [schedules, next]
      properties:
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
        next: {$ref: "#/components/schemas/Next"}
    BindingSpec:
      type: object
      required: [from]
      properties:
        from: {type: array, minItems: 1, maxItems: 64, items: {$ref: "#/components/schemas/Pattern"}}
        when_full: {type: string, enum: [refuse, skip], default: refuse}
    Binding:
      type: object
      required: [subject, from, when_full]
      properties:
        subject: {$ref: "#/components/schemas/Subject"}
        from: {type: array, minItems: 1, maxItems: 64, items: {$ref: "#/components/schemas/Pattern"}}
        when_full: {type: string, enum: [refuse, skip], default: refuse}
        by: {type: string, description: "The name of the token that made it."}
        as_of: {type: string, description: "In a list, the position at which it got its patterns. A move that names it chooses only the messages that were stored before then."}
    BindingPage:
      type: object
      required: [bindings, next]
      properties:
        bindings: {type: array, items: {$ref: "#/components/schemas/Binding"}}
        next: {$ref: "#/components/schemas/Next"}
    ProjectSpec:
      type: object
      required: [max_bytes]
      properties:
        max_bytes: {type: integer, minimum: 0, description: "A push past it is `project_full`. 0 is no limit."}
    Project:
      type: object
      required: [name, totals, max_bytes]
      properties:
        name: {type: string}
        totals: {$ref: "#/components/schemas/Counts"}
        max_bytes: {type: integer, minimum: 0, description: "A push past it is `project_full`. 0 is no limit."}
    ProjectPage:
      type: object
      required: [projects, next]
      properties:
        projects: {type: array, items: {$ref: "#/components/schemas/Project"}}
        next: {$ref: "#/components/schemas/Next"}
    Send:
      type: object
      required: [subject, payload]
      properties:
        subject: {$ref: "#/components/schemas/Subject"}
        payload: {$ref: "#/components/schemas/Payload"}
        scope: {$ref: "#/components/schemas/Scope"}
        meta: {$ref: "#/components/schemas/Meta"}
        hops: {type: integer}
    SendBatch:
      type: object
      required: [messages]
      properties:
        messages: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Send"}}
    Sent:
      type: object
      required: [receivers]
      properties:
        receivers: {type: integer, description: "A group counts once."}
    SentBatch:
      type: object
      required: [receivers]
      properties:
        receivers: {type: array, items: {type: integer}}
    Response:
      type: object
      required: [payload, project]
      properties:
        payload: {$ref: "#/components/schemas/Payload"}
        project: {type: string, description: "The receiver's."}
        by: {type: string, description: "The name of the token that replied. It is left out across projects."}
    Reply:
      type: object
      description: One of the two.
      properties:
        payload: {$ref: "#/components/schemas/Payload"}
        error: {$ref: "#/components/schemas/ReplyError"}
    RequestBatch:
      type: object
      required: [requests]
      properties:
        requests:
          type: array
          minItems: 1
          maxItems: 1000
          items:
            type: object
            required: [subject, payload]
            properties:
              subject: {$ref: "#/components/schemas/Subject"}
              payload: {$ref: "#/components/schemas/Payload"}
              scope: {type: string, enum: [all, project]}
              meta: {$ref: "#/components/schemas/Meta"}
              hops: {type: integer}
              timeout: {$ref: "#/components/schemas/Duration"}
    ReplyBatch:
      type: object
      required: [replies]
      properties:
        replies:
          type: array
          minItems: 1
          maxItems: 1000
          items:
            type: object
            description: With one of `payload` and `error`.
            required: [reply_to]
            properties:
              reply_to: {type: string}
              payload: {$ref: "#/components/schemas/Payload"}
              error: {$ref: "#/components/schemas/ReplyError"}
    Outcomes:
      type: object
      required: [outcomes]
      properties:
        outcomes: {type: array, description: "In the order in which they ended.", items: {$ref: "#/components/schemas/Outcome"}}
    Outcome:
      type: object
      description: It has `error` if it failed, and `payload` and `project` if it is a request that was answered.
      required: [index]
      properties:
        index: {type: integer, description: "The item's place in the batch, from 0."}
        payload: {$ref: "#/components/schemas/Payload"}
        project: {type: string}
        by: {type: string, description: "The name of the token that replied. It is left out across projects."}
        error: {$ref: "#/components/schemas/Problem"}
    ReplyError:
      type: object
      properties:
        code: {type: string, description: "`rejected`, the default; or `no_reply` or `receiver_busy`, to drop out."}
        message: {type: string}
        details: {$ref: "#/components/schemas/Payload"}
    Subscribe:
      type: object
      description: "`broadcasts` and `queued` are on by default, and `requests` off."
      required: [patterns]
      properties:
        patterns: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Pattern"}}
        group: {type: string, maxLength: 200}
        broadcasts: {type: boolean}
        queued: {type: boolean}
        requests: {type: boolean}
        name: {type: string, maxLength: 200}
        retained: {type: boolean, description: "Start with the retained values. It needs `queued`, and no `group`."}
    Subscribed:
      type: object
      required: [id]
      properties:
        id: {type: string}
    Patterns:
      type: object
      required: [patterns]
      properties:
        patterns: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Pattern"}}
    Subscription:
      type: object
      required: [patterns, broadcasts, queued, requests, node, present]
      properties:
        id: {type: string, description: "Only for the caller's own."}
        name: {type: string}
        patterns: {type: array, items: {$ref: "#/components/schemas/Pattern"}}
        group: {type: string}
        broadcasts: {type: boolean}
        queued: {type: boolean}
        requests: {type: boolean}
        node: {type: string}
        by: {type: string}
        present: {type: boolean}
        retained: {type: boolean}
    Subscriptions:
      type: object
      required: [subscriptions]
      properties:
        subscriptions: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
    BusMessage:
      type: object
      description: A request has `reply_to` and `deadline`, and the copy of a push `queued_id`.
      required: [seq, subject, payload, project, scope, hops, sent_at]
      properties:
        seq: {type: integer}
        subject: {$ref: "#/components/schemas/Subject"}
        payload: {$ref: "#/components/schemas/Payload"}
        project: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        hops: {type: integer}
        sent_at: {$ref: "#/components/schemas/Time"}
        meta: {$ref: "#/components/schemas/Meta"}
        queued_id: {type: string}
        reply_to: {type: string}
        deadline: {$ref: "#/components/schemas/Time"}
        by: {type: string, description: "The name of the token that sent it. It is left out across projects."}
        entity: {$ref: "#/components/schemas/Entity"}
        priority: {$ref: "#/components/schemas/Priority"}
        binary: {type: boolean}
        origin: {type: string, description: "The subject that a binding's copy was pushed to."}
        omitted: {type: boolean, description: "The payload is past 256 KiB, and null here."}
        retained: {type: boolean, description: "It is a value that the subscription started with. `sent_at` is then its push."}
        removed:
          type: string
          enum: [expired, taken, deleted, purged]
          description: How the retained value of this subject and entity went, with nothing to replace it. The payload is null.
    Poll:
      type: object
      required: [messages, cursor, dropped]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/BusMessage"}}
        cursor: {type: integer, description: "The next `after`."}
        dropped: {type: integer, description: "How many were lost between `after` and this answer."}
    Issue:
      type: object
      description: An empty `send` or `receive` allows nothing. Each holds at most 100 patterns.
      required: [name, role]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        project: {type: string}
        send: {type: array, items: {$ref: "#/components/schemas/Pattern"}}
        receive: {type: array, items: {$ref: "#/components/schemas/Pattern"}}
        broadcasts: {type: boolean}
        expiry: {$ref: "#/components/schemas/Duration"}
    Issued:
      type: object
      required: [id, token, expires_at]
      properties:
        id: {type: string}
        token: {type: string}
        expires_at: {$ref: "#/components/schemas/TimeOrNull"}
    Rotated:
      type: object
      required: [token]
      properties:
        token: {type: string, description: "The new secret."}
    RulesLeft:
      type: object
      description: The schedules and bindings that revoked tokens had made. `rules` holds at most 1,000, and `count` counts all.
      required: [rules, count]
      properties:
        rules:
          type: array
          items:
            type: object
            required: [kind, project, name, by]
            properties:
              kind: {type: string, enum: [schedule, binding]}
              project: {type: string}
              name: {type: string, description: "A schedule's name, or the queue that a binding fills."}
              by: {type: string}
        count: {type: integer}
    SQSCredentials:
      type: object
      required: [access_key_id, secret_access_key]
      properties:
        access_key_id: {type: string}
        secret_access_key: {type: string}
    Token:
      type: object
      required: [id, name, role, project, send, receive, broadcasts, expires_at]
      properties:
        id: {type: string}
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        project: {type: string}
        send: {type: array, items: {$ref: "#/components/schemas/Pattern"}}
        receive: {type: array, items: {$ref: "#/components/schemas/Pattern"}}
        broadcasts: {type: boolean}
        issued_by: {type: string, description: "The issuer's id."}
        issued_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/TimeOrNull"}
    TokenPage:
      type: object
      required: [tokens, next]
      properties:
        tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}
        next: {$ref: "#/components/schemas/Next"}
    Cluster:
      type: object
      required: [id, leader, node, time, nodes, counters, format]
      properties:
        id: {type: string}
        leader: {type: string, description: "Empty while none is known."}
        node: {type: string, description: "The one that answered."}
        time: {$ref: "#/components/schemas/TimeOrNull"}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        counters: {$ref: "#/components/schemas/Counters"}
        format: {type: integer, description: "The format in force."}
    Upgraded:
      type: object
      required: [format]
      properties:
        format: {type: integer}
    Node:
      type: object
      required: [id, url, role, reachable, applied, lag]
      properties:
        id: {type: string}
        url: {type: string}
        address: {type: string}
        role: {type: string, enum: [leader, follower, learner]}
        reachable: {type: boolean}
        applied: {type: integer}
        lag: {type: integer, description: "Log entries that it has yet to apply."}
        version: {type: string}
        started_at: {$ref: "#/components/schemas/Time"}
        disk: {$ref: "#/components/schemas/Disk"}
        counters: {$ref: "#/components/schemas/Counters"}
        max_format: {type: integer, description: "The newest format that its binary knows, while it is reachable."}
    Disk:
      type: object
      required: [used_bytes, free_bytes, full]
      properties:
        used_bytes: {type: integer}
        free_bytes: {type: integer}
        full: {type: boolean}
    Counters:
      type: object
      description: What callers did through a node since it started.
      required: [calls, errors, pushed, taken, locked, deleted, released, sent]
      properties:
        calls: {type: integer}
        errors: {type: integer}
        pushed: {type: integer}
        taken: {type: integer}
        locked: {type: integer}
        deleted: {type: integer}
        released: {type: integer}
        sent: {type: integer}
    Member:
      type: object
      required: [id, address]
      properties:
        id: {type: string}
        address: {type: string, description: "Its peer address, HOST:PORT."}
    Verified:
      type: object
      required: [equal, index, digests]
      properties:
        equal: {type: boolean}
        index: {type: integer}
        digests: {type: object, additionalProperties: {type: string}}
        missing: {type: array, items: {type: string}, description: "Members that gave no digest."}
    Health:
      type: object
      required: [ok]
      properties:
        ok: {type: boolean}
    Readiness:
      type: object
      required: [ready, checks, missing]
      properties:
        ready: {type: boolean}
        checks: {type: array, items: {$ref: "#/components/schemas/Check"}}
        missing: {type: array, items: {type: string}, description: "Members that this node cannot reach."}
    Check:
      type: object
      required: [name, ok]
      properties:
        name: {type: string}
        ok: {type: boolean}
        detail: {type: string}
