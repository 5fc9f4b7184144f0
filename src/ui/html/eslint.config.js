import js from "@eslint/js";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write"];

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      "eqeqeq": "error",
      "prefer-const": "error",
      "no-eval": "error",
      "no-new-func": "error",
      "indent": ["error", 2],
      "max-len": ["error", 100],
      "quotes": ["error", "double", { avoidEscape: true }],
      "semi": "error",
      "no-restricted-properties": [
        "error",
        ...markupSinks.map((property) => ({ property, message: "Names must stay text." })),
      ],
      "no-restricted-syntax": [
        "error",
        {
          selector: "ImportNamespaceSpecifier, ExportDefaultDeclaration",
          message: "build-aux/make-page joins the modules by their plain names.",
        },
      ],
    },
  },
];
