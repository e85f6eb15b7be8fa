import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import { dirname, relative, resolve, sep } from "node:path";
import ts from "typescript-eslint";

/** A layer may import from itself and from those after it. */
const LAYERS = [
  "tools",
  "cli",
  "library",
  "control-plane",
  "lab",
  "tenants",
  "index",
  "components",
  "engine",
  "enrollment",
  "clouds",
  "ssh",
  "state",
  "host",
  "audit",
  "database",
  "spec",
  "core",
];

const layerOf = (path) =>
  relative(import.meta.dirname, path)
    .split(sep)[0]
    .replace(/\.[jt]s$/, "");

const importDirection = {
  meta: { schema: [], messages: { upward: "{{from}} may not import from {{to}}: imports point down the layout." } },
  create(context) {
    const from = layerOf(context.filename);
    const check = (source) => {
      if (typeof source?.value !== "string" || !source.value.startsWith(".")) return;
      const to = layerOf(resolve(dirname(context.filename), source.value));
      if (to !== "package.json" && LAYERS.indexOf(to) < LAYERS.indexOf(from)) {
        context.report({ node: source, messageId: "upward", data: { from, to } });
      }
    };
    return {
      "ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration": (node) => check(node.source),
      TSImportType: (node) => check(node.source),
      "CallExpression[callee.name='require']": (node) => check(node.arguments[0]),
    };
  },
};

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  ts.configs.strict,
  { rules: { "no-undef": "off", "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: LAYERS.flatMap((layer) => [`${layer}.ts`, `${layer}/**/*.{ts,tsx}`]),
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { hiveforge: { rules: { "import-direction": importDirection } } },
    rules: {
      "hiveforge/import-direction": "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-floating-promises": "error",
      "@typescript-eslint/no-misused-promises": "error",
      "no-restricted-syntax": [
        "error",
        {
          selector: "CallExpression[callee.name=/^mkdir(Sync)?$/] Property[key.name='recursive']",
          message: "This can loop for ever. Use makeFolder of core/files.ts.",
        },
      ],
    },
  },
  {
    files: LAYERS.filter((layer) => !["lab", "index", "components", "engine"].includes(layer)).map(
      (layer) => `${layer}/**`,
    ),
    rules: { "no-restricted-imports": ["error", { patterns: ["@pulumi/*"] }] },
  },
  {
    files: ["control-plane/page/**/*.{ts,tsx}"],
    rules: {
      "no-console": "error",
      "no-restricted-syntax": [
        "error",
        {
          selector: ":matches(Identifier, JSXIdentifier)[name=/(inner|outer|adjacent)HTML/i]",
          message: "Data reaches the page as text alone.",
        },
      ],
    },
  },
  {
    // The build script runs before there is a compiled core/process.
    ignores: ["core/process.ts", "tools/scripts/build.mjs", "test/**", "examples/**"],
    rules: {
      "@typescript-eslint/no-restricted-imports": [
        "error",
        { patterns: [{ regex: "^(node:)?child_process$", message: "Start processes with core/process.ts." }] },
      ],
    },
  },
  { files: ["test/**"], rules: { "@typescript-eslint/no-non-null-assertion": "off" } },
);
