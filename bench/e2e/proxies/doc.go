// Package proxies tests what the nginx and HAProxy files in docs/deploy log, and what they tell a node about TLS.
package proxies
