// Run from the root, so that it covers the console and the end-to-end tests as well as the clients.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/node_modules/", "api/clients/python/", "api/clients/node-red/client/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Users' text stays text." })),
      ],
    },
  },
  // Tests hand functions to a page, so they use the globals of both sides.
  { files: ["api/clients/js/**", "api/console/**", "api/clients/example/**"], languageOptions: { globals: globals.browser } },
];
