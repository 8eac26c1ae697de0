// Package js carries the JavaScript client's source into the binary, so that the
// console runs on the very files that users import.
package js

import "embed"

// Source holds the client's modules, under src.
//
//go:embed src/*.js
var Source embed.FS
