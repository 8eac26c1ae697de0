/** Payloads that change if anything on their way parses them and writes them again. */
export const FRAGILE_PAYLOADS = [
  "9007199254740993",
  '{"z":1.10,"a":1e400,"a":-0}',
  '{\r\n  "text": "a\\r\\nb \\u0000 <&> \u2028 🚌",\n\t"payload": {"meta": [ ]}\n}',
];
