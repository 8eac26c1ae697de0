// Nodes that stand for those of other packages, one for each way of saying, or not, that it has finished.
"use strict";

const LATER_MS = 30;

const HANDLERS = {
  "sends then done": (msg, send, done) => {
    send(msg);
    done();
  },
  "done then sends": (msg, send, done) => {
    done();
    setTimeout(send, LATER_MS, msg);
  },
  "never done"(msg) {
    setTimeout(() => this.send(msg), LATER_MS);
  },
  throws: (_msg, _send, _done) => {
    throw new Error("jammed");
  },
};

module.exports = (RED) => {
  for (const [type, handler] of Object.entries(HANDLERS)) {
    RED.nodes.registerType(type, function Other(config) {
      RED.nodes.createNode(this, config);
      this.on("input", handler.bind(this));
    });
  }
};
