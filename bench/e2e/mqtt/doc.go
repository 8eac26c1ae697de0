// Package mqtt tests `busq mqtt` as a user runs it: a real process between a real Mosquitto and a real node.
package mqtt
