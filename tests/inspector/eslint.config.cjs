// For the page and its tests. scripts/test-inspector puts these packages on NODE_PATH.

const { configs } = require("@eslint/js");
const { browser, node } = require("globals");

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

module.exports = [
  configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["rpc/inspector/**/*.js"],
    languageOptions: { globals: browser },
    rules: {
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Use dom.js." }))],
    },
  },
  { files: ["tests/inspector/*.{js,cjs}"], languageOptions: { globals: { ...node, ...browser } } },
];
