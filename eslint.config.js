import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  {
    files: ["node/**"],
    languageOptions: { ecmaVersion: 2022 },
    rules: {
      // Users' text stays text.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
      // Chrome 87 or iOS 14.5 cannot read a script that has one of these. `tests/source/old-browsers.js` checks the rest.
      "no-restricted-syntax": [
        "error",
        ...Object.entries({
          "Top-level await": ":matches(AwaitExpression, ForOfStatement[await=true]):not(:function *)",
          "A private method": "MethodDefinition > PrivateIdentifier.key",
          "`#field in`": "BinaryExpression > PrivateIdentifier",
          "A static block": "StaticBlock",
          "A lookbehind": "Literal[regex.pattern=/\\(\\?<[=!]/]",
          "The `d` flag": "Literal[regex.flags=/d/]",
        }).map(([feature, selector]) => ({ selector, message: `${feature} is too new for Chrome 87 or iOS 14.5.` })),
      ],
    },
  },
  { files: ["tests/**", "**/bench/**"], languageOptions: { globals: globals.node } },
];
