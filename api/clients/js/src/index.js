// The client for busq, for Node.js and browsers alike. It imports nothing but its own files, and needs no build.
//
// A payload's text is never re-encoded on its way in. A call is repeated only when twice has the effect of once.
// The token goes only to the URLs that the client was given.

export { Client } from "./client.js";
export { BusqError } from "./errors.js";
export { raw } from "./json.js";
export { toSubject } from "./subject.js";
