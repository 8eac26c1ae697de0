// Package scenarios holds one set of scenarios that every client must pass, on a real cluster of three processes.
//
//	go test ./bench/e2e/scenarios -count=1 -clients go,python,asyncio,js
//
// Without the flag only the Go client runs, so that Go alone is enough for `go test ./...`. Python is BUSQ_PYTHON, or
// else .tools/venv/bin/python in the checkout, with api/clients/python installed; Node.js is found on PATH.
//
// The scenarios are played straight against the nodes, and through nginx and HAProxy, with Debian's settings and with
// those of docs/deploy. A proxy that is not on PATH is skipped, unless CI is set. The hostile ones go through a link
// that is slow, stalls, cuts an answer, or answers in the node's place.
//
// # Drivers
//
// A scenario reaches a client through its driver, a program that reads commands as lines of JSON and makes one call of
// its client for each, concurrently. A driver decides nothing and checks nothing. It answers with a line that has the
// command's number and either "error" or the result. Payloads travel as strings that hold their JSON text, and durations
// in milliseconds. With binary, that text is base64, and the driver gives its client the language's bytes. The types
// command and report give the fields.
//
//	connect               makes the client that later commands name
//	send, push            give count, and id
//	pushReport            gives id, kept, replaced and copies
//	pushBatch, import     give ids, and the first keptAt and replaced
//	request, ask, answer  give payload, and for the last two id
//	take, lock, peek      give messages
//	status, cancel        give status, for the message with that id
//	follow                gives its last status, and count
//	children              gives messages
//	purge, redrive, move  give count
//	setPolicy, setSchedule, setBinding, setProject, deletePolicy, deleteSchedule, deleteBinding
//	                      act on the subject, or on the name in id
//	queues, policies, schedules, bindings, consumers, projects
//	                      give rows, each with a few fields of one item
//	delete, extend, release, reply
//	                      act on the locked message with that id
//	subscribe, respond, work
//	                      start a handler, which reports each message and each gap under the client's name
//	proceed               lets handlers that hold go on
//	stop                  closes the client's subscription or worker, and waits for its handlers
//	wait                  waits for it to end by itself
//	close                 closes the client
//
// After reporting a message, a handler does what the last segment of its subject says:
//
//	fail    fails with the message "boom"
//	silent  returns nothing
//	hold    waits for proceed, then returns the payload
//	linger  waits until its worker gives it up, or else for proceed
//	bounce  sends on the same subject
//	other   returns the payload
//
// A worker's handler has these as well. To report a cause is to write a line with "told" under the client's name.
//
//	heed    waits until it is told to stop, reports the cause, and fails
//	finish  does the same, but succeeds
//	ignore  waits for proceed, whatever it is told
//	resume  succeeds if the message has progress; otherwise it reports the progress 1 to 1000, and fails
//	answer  waits 600 ms, replies with the payload, waits 600 ms, and reports the cause, or "none"
package scenarios
