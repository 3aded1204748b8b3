// Shows the binary's real results in Chromium, through the official host bridge. Screenshots go to target/screenshots.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { buildSync } from "esbuild";
import { chromium } from "playwright-core";

import { suites } from "./analysis_cases.mjs";
import { checkNotes } from "./notes.mjs";
import { listEnglishWords } from "./queries.mjs";
import { removeShops } from "./shops.mjs";
import { cases as summaryCases, client } from "./summary_cases.mjs";

const chartTools = (await client.listTools()).tools.filter((tool) => tool._meta?.ui);
assert.deepEqual(
  chartTools.map((tool) => tool.name),
  ["sales_summary", "top_products", "period_report", "customer_report", "product_affinity"],
);
const uri = chartTools[0]._meta.ui.resourceUri;
assert.ok((await client.listResources()).resources.some((resource) => resource.uri === uri));
const [{ text: html }] = (await client.readResource({ uri })).contents;

// Each built-in grouping and metric in the tool's schema must have a Japanese label.
const { group_by: groupBy, metrics } = chartTools[0].inputSchema.properties;
const declaredNames = ["gift_wrap", "exchange_rate_points", "revenue_in_points", "max_fees"];
const untranslated = [...groupBy.enum, ...metrics.items.enum].filter((name) => !html.includes(`\n  ${name}: "`));
assert.deepEqual(untranslated.sort(), declaredNames.sort());

await checkNotes();

const bridge = buildSync({ entryPoints: ["tests/browser/host.js"], bundle: true, format: "iife", write: false })
  .outputFiles[0].text;
const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });

/** Shows `result` in a new page, and returns once the host has fitted the frame to it. */
async function showResult(width, hostContext, input, result) {
  // Chromium resizes the page to capture a frame that is taller than the viewport.
  const [page, errors] = [await browser.newPage({ viewport: { width, height: 3000 } }), []];
  page.on("pageerror", (error) => errors.push(error)).on("request", (request) => errors.push(request.url()));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  await page.addScriptTag({ content: bridge });
  await page.evaluate((args) => window.show(...args), [html, hostContext, input, result]);
  const view = page.frames()[1];
  await view.waitForFunction(
    () =>
      document.body.innerText &&
      innerHeight >= document.body.offsetHeight &&
      innerHeight < document.body.offsetHeight + 2,
  );
  // A screenshot can be blank until the resized frame is painted.
  await view.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
  return { page, view, errors };
}

/** Runs in the page. Returns the labels of plots that are clipped by the plot's edge. */
function listClippedLabels() {
  const isClipped = (text) => {
    const [inner, outer] = [text, text.ownerSVGElement].map((element) => element.getBoundingClientRect());
    return inner.left < outer.left - 1 || inner.right > outer.right + 1;
  };
  return [...document.querySelectorAll("svg text")].filter(isClipped).map((text) => text.textContent);
}

const generalLayouts = [
  ["light", 720],
  ["dark", 360],
];
const allLayouts = [...generalLayouts, ["dark", 720], ["light", 360]];
for (const suite of [{ client, cases: summaryCases }, ...suites]) {
  const isGeneral = suite.cases === summaryCases;
  for (const [name, [tool, input, check, locale = "ja-JP"]] of Object.entries(suite.cases)) {
    const result = await suite.client.callTool({ name: tool, arguments: input });
    for (const [theme, width] of isGeneral ? generalLayouts : allLayouts) {
      const { page, view, errors } = await showResult(width, { theme, locale }, input, result);
      await page.locator("iframe").screenshot({ path: `target/screenshots/${name}-${theme}-${width}.png` });
      assert.deepEqual(await view.evaluate(listClippedLabels), [], name);
      // The general cases' shop has English names of its own.
      if (!isGeneral && locale === "ja-JP") {
        const text = await view.evaluate(() => document.body.textContent);
        assert.deepEqual(listEnglishWords(text), [], name);
      }
      await check(view, result.structuredContent);
      const appearance = await view.evaluate(() => [
        getComputedStyle(document.body).backgroundColor === "rgb(255, 255, 255)",
        document.documentElement.scrollWidth <= innerWidth,
      ]);
      assert.deepEqual([appearance, errors], [[theme === "light", true], []], name);
      await page.evaluate(() => window.bridge.teardownResource({}));
      await page.close();
    }
  }
}
await browser.close();
await removeShops();
console.log("Charts: ok");
