// Builds the shops that the chart tests query, and starts a server for each.

import { execFileSync } from "node:child_process";
import { appendFileSync, copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

export const XSS_PAYLOAD = "<img src=x onerror=\"document.title='run'\">";

const binary = process.argv[2];
const root = mkdtempSync(join(tmpdir(), "ec-orders-"));
const demoDatabase = join(root, "demo.db");
execFileSync(binary, ["--home", root, "demo", "--out", demoDatabase, "--until", "2025-12-31"]);
/** @type {Client[]} */
const clients = [];

/** @param {string} home @param {string} database @param {string} now @param {string} config */
async function startServer(home, database, now, config) {
  writeFileSync(join(home, "config.toml"), config);
  const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } };
  const client = new Client({ name: "browser-test", version: "1" }, { capabilities: { extensions } });
  const env = { EC_MCP_HOME: home, EC_MCP_DB: database, EC_MCP_NOW: now };
  await client.connect(new StdioClientTransport({ command: binary, env }));
  clients.push(client);
  return client;
}

/** Serves a copy of the demo shop, changed by `sql`. @param {{ sql?: string, config?: string, now?: string }} options */
export function serveDemoShop({ sql = "", config = "", now = "2026-02-01 12:00" }) {
  const home = mkdtempSync(join(root, "home-"));
  const path = join(home, "shop.db");
  copyFileSync(demoDatabase, path);
  const database = new DatabaseSync(path);
  database.exec(sql);
  database.close();
  return startServer(home, path, now, config);
}

/** Serves a directory of exports, with a gap, a removed file, an unreadable file and an invalid order. */
export async function serveExports() {
  const directory = mkdtempSync(join(root, "exports-"));
  for (const name of ["amazon.txt", "base.csv", "etsy.csv", "rakuten.csv", "shopify.csv", "square.csv"]) {
    copyFileSync(join("tests/exports", name), join(directory, name));
  }
  mkdirSync(join(directory, "outlet"));
  const writeExport = (/** @type {string} */ month, /** @type {number} */ dayCount) => {
    const rows = Array.from({ length: dayCount }, (_, index) => {
      const day = String(index + 1).padStart(2, "0");
      return `${month}-${day},2025-${month}-${day} 10:00,C${index % 4},TEA-1,1,1500\n`;
    });
    const path = join(directory, "outlet", `${month}.csv`);
    writeFileSync(path, `order_id,ordered_at,customer_id,product_id,quantity,amount\n${rows.join("")}`);
    return path;
  };
  const [first, removed] = [writeExport("01", 31), writeExport("02", 28), writeExport("03", 31)];
  appendFileSync(first, "01-99,2025-01-15 10:00,C1,TEA-1,1,unknown\n");
  writeFileSync(join(directory, "unfinished.xlsx"), "PK\x03\x04");
  const client = await startServer(mkdtempSync(join(root, "home-")), directory, "2025-07-10 12:00", "");
  // The server must have read the file to report its removal.
  await client.callTool({ name: "sales_summary", arguments: {} });
  rmSync(removed);
  return client;
}

export async function removeShops() {
  await Promise.all(clients.map((client) => client.close()));
  rmSync(root, { recursive: true });
}
