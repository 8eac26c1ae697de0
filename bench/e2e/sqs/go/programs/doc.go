// Package programs runs programs that others wrote for Amazon SQS against real nodes. `make test-sqs` installs and runs them.
package programs
