import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".*", "build"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      // Rig names and labels must stay text.
      "no-restricted-syntax": ["error", "AssignmentExpression > MemberExpression.left[property.name=/HTML$/]"],
    },
  },
  // Reports inline these as classic scripts.
  { files: ["rigstate/**/*.js", "replay/**/*.js"], languageOptions: { sourceType: "script" } },
];
