// Package runbook holds the tests that carry out docs/operations.md, one for each procedure and named as its heading
// is, on real processes and with the commands that the page gives. They also hold docs/deploy to the real program.
package runbook
