// Packs the binary named on the command line, unpacks it, and starts it as a host would with each source of orders.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const scratch = mkdtempSync(join(tmpdir(), "ec-orders-"));
const [archive, extensionPath, database] = ["shop.mcpb", "unpacked", "picked.db"].map((name) => join(scratch, name));
execFileSync("bundle/pack", [process.argv[2], archive]);
execFileSync("node_modules/.bin/mcpb", ["unpack", archive, extensionPath]);
execFileSync(process.argv[2], ["--home", scratch, "demo", "--out", database, "--orders", "500"]);
const manifest = JSON.parse(readFileSync(join(extensionPath, "manifest.json"), "utf8"));
const exports = join(scratch, "exports");
cpSync("tests/exports/shopify.csv", join(exports, "shopify.csv"));

for (const userConfig of [{}, { database }, { exports }]) {
  const config = await getMcpConfigForManifest({
    manifest,
    extensionPath,
    systemDirs: {},
    userConfig,
    pathSeparator: "/",
  });
  const client = new Client({ name: "bundle-test", version: "1" });
  await client.connect(new StdioClientTransport({ ...config, env: { ...config.env, HOME: scratch }, cwd: "/" }));
  assert.equal(client.getServerVersion().version, manifest.version);
  const { structuredContent } = await client.callTool({
    name: "sales_summary",
    arguments: { group_by: "channel" },
  });
  assert.ok(structuredContent.totals.revenue > 0);
  assert.equal(structuredContent.demo, userConfig.database || userConfig.exports ? undefined : true);
  await client.close();
}
rmSync(scratch, { recursive: true });
console.log("Bundle: ok");
