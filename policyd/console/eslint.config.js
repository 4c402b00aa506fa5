import js from "@eslint/js";
import stylistic from "@stylistic/eslint-plugin";

// The content security policy refuses these too, but only at run time.
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc", "write"];

export default [
  js.configs.recommended,
  {
    plugins: { stylistic },
    rules: {
      "no-undef": "off", // tsc knows the browser's names.
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property }))],
      "no-var": "error",
      "max-lines-per-function": ["error", 45],
      "prefer-const": "error",
      curly: "error",
      eqeqeq: "error",
      "stylistic/indent": ["error", 2],
      "stylistic/max-len": ["error", 120],
      "stylistic/quotes": ["error", "double"],
      "stylistic/semi": "error",
    },
  },
];
