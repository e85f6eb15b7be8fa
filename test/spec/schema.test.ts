import { join } from "node:path";
import ts from "typescript";
import { expect, it } from "vitest";
import { formFields } from "../../control-plane/form-fields";
import { allKeys } from "../../spec/walk";
import { parse } from "./helpers";

it("keeps the order in which stored specs have a server's keys", () => {
  const servers = [
    { role: "vpn", cloudInit: {}, plan: "any" },
    { role: "app", providerId: "7", ssh: { password: "p" }, node: "rack-1" },
  ];
  expect(parse({ servers }).servers.map((server) => Object.keys(server).join(" "))).toEqual([
    "role label cloud region plan image openPorts cloudInit",
    "role label node ssh providerId openPorts cloudInit",
  ]);
});

it("offers in the page's form only what the API takes, with each default as the first choice", () => {
  const overHttp = allKeys().flatMap(({ path, key }) => (key.http ? path : []));
  const fields = formFields();
  expect(overHttp).toEqual(expect.arrayContaining(fields.map(({ path }) => path)));
  expect(fields.flatMap(({ options }) => options?.[0] ?? [])).toEqual(["standard", "all-in-one", "linode"]);
});

it("gives an editor each key's comment through the package's types", () => {
  const file = join(__dirname, "..", "..", "dist", "spec", "types.d.ts");
  const program = ts.createProgram([file], { strict: true, module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!);
  const input = checker.getDeclaredTypeOfSymbol(exported.find(({ name }) => name === "TenantInput")!);
  const tls = checker.getTypeOfSymbol(input.getProperty("tls")!).getNonNullableType();
  const comments = [input.getProperty("sshPort")!, tls.getProperty("wildcard")!].map((key) =>
    ts.displayPartsToString(key.getDocumentationComment(checker)),
  );
  expect(comments).toEqual([expect.stringContaining("Where sshd ends up"), expect.stringContaining("needs no token")]);
});
