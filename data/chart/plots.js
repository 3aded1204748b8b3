/* global computeExtent, createElement, translateName, formatValue */
// Axes and lines, in SVG.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {ReturnType<typeof createPlot>} Plot */
/** @typedef {{ x: number, y: Cell, title: string }} Point */

const DASH_PATTERNS = ["", "7 4", "2 3", "10 3 2 3", "1 6"];
const PAGE_PADDING = 12;
const MIN_PLOT_WIDTH = 160;

/** A hidden frame has no width, and an SVG of negative width is invalid. */
const getContentWidth = () => Math.max(MIN_PLOT_WIDTH, document.body.clientWidth - 2 * PAGE_PADDING);

/** Returns a stroke whose dashes, as well as its colour, identify a series. @param {number} seriesIndex */
function buildStroke(seriesIndex) {
  return {
    stroke: `var(--s${seriesIndex})`,
    "stroke-width": 2,
    "stroke-dasharray": DASH_PATTERNS[seriesIndex],
    "stroke-linecap": "round",
    fill: "none",
  };
}

/**
 * Creates a plot whose x runs from 0 to `maxX`, with a y axis that spans `values` in the unit of `column`.
 * @param {{ className: string, maxX: number, values: Cell[], column: string, width?: number }} options
 */
function createPlot({ className, maxX, values, column, width = getContentWidth() }) {
  const [height, left, right, top, bottom] = [220, 62, 8, 10, 22];
  const [min, max] = computeExtent(values);
  const minStep = (max - min || 5) / 5;
  const step =
    [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(minStep))).find((step) => step >= minStep) ??
    minStep;
  const minLevel = Math.floor(min / step);
  const maxLevel = Math.max(Math.ceil(max / step), minLevel + 1);
  const scaleX = (/** @type {number} */ x) => left + (width - left - right) * (maxX > 0 ? x / maxX : 0.5);
  const scaleY = (/** @type {number} */ value) =>
    top + ((height - top - bottom) * (maxLevel - value / step)) / (maxLevel - minLevel);
  const svg = createElement("svg:svg", {
    class: className,
    width,
    height,
    role: "img",
    "aria-label": translateName(column),
  });

  for (let level = minLevel; level <= maxLevel; level++) {
    const y = scaleY(level * step);
    svg.append(
      createElement("svg:line", {
        x1: left,
        x2: width - right,
        y1: y,
        y2: y,
        stroke: `var(${level ? "--rule" : "--faint"})`,
      }),
      createElement(
        "svg:text",
        { x: left - 6, y: y + 4, "text-anchor": "end" },
        formatValue(level * step, column, true),
      ),
    );
  }
  return { svg, scaleX, scaleY, width, innerWidth: width - left - right, top, baseline: height - bottom };
}

/** Labels the x axis at `firstX`, `firstX` + 1 and so on, as far as they fit. @param {Plot} plot @param {string[]} ticks */
function drawTicks(plot, ticks, firstX = 0) {
  const tickWidth = Math.max(...ticks.map((tick) => tick.length)) * 10 + 12;
  const tickInterval = Math.ceil((ticks.length * tickWidth) / plot.innerWidth);
  ticks.forEach((tick, index) => index % tickInterval === 0 && drawTick(plot, firstX + index, tick));
}

/** @param {Plot} plot @param {number} x @param {string} text */
function drawTick({ svg, scaleX, width, baseline }, x, text) {
  // The shift keeps the last label within the plot.
  const center = Math.min(scaleX(x), width - text.length * 3.6);
  svg.append(createElement("svg:text", { x: center, y: baseline + 17, "text-anchor": "middle" }, text));
}

/** Draws a path through `points`. A null y breaks it; it is not a zero. @param {Plot} plot @param {[number, Cell][]} points @param {Attributes} attributes */
function drawPath({ svg, scaleX, scaleY }, points, attributes) {
  const commands = points.map(([x, y], index) =>
    typeof y === "number" ? `${typeof points[index - 1]?.[1] === "number" ? "L" : "M"}${scaleX(x)} ${scaleY(y)}` : "",
  );
  svg.append(createElement("svg:path", { d: commands.join(""), ...attributes }));
}

/** Draws a line with a marker and a tooltip at each point. @param {Plot} plot @param {Point[]} points @param {number} seriesIndex */
function drawSeries(plot, points, seriesIndex) {
  const stroke = buildStroke(seriesIndex);
  drawPath(
    plot,
    points.map(({ x, y }) => [x, y]),
    stroke,
  );
  const hasValue = (/** @type {number} */ index) => typeof points[index]?.y === "number";
  points.forEach(({ x, y, title }, index) => {
    if (typeof y !== "number") return;
    const radius = points.length > 40 && (hasValue(index - 1) || hasValue(index + 1)) ? 0.5 : 2.5;
    const marker = { cx: plot.scaleX(x), cy: plot.scaleY(y), r: radius, fill: stroke.stroke };
    const tooltip = createElement("svg:title", {}, title);
    plot.svg.append(createElement("svg:circle", { ...marker, stroke: "transparent", "stroke-width": 12 }, tooltip));
  });
}

/** @param {[name: string, stroke: Attributes][]} entries */
function renderLegend(entries) {
  const items = entries.map(([name, stroke]) => {
    const swatch = createElement(
      "svg:svg",
      { width: 30, height: 8 },
      createElement("svg:path", { d: "M1 4H29", ...stroke }),
    );
    return createElement("span", {}, swatch, name);
  });
  return createElement("div", { class: "legend" }, ...items);
}

/** Renders a line for each series. @param {string[]} ticks @param {Series[]} series @param {string} column */
function renderLineChart(ticks, series, column) {
  const values = series.flatMap(([, values]) => values);
  const plot = createPlot({ className: "lines", maxX: ticks.length - 1, values, column });
  drawTicks(plot, ticks);
  series.forEach(([name, values], seriesIndex) => {
    const points = values.map((y, x) => ({ x, y, title: `${ticks[x]} ${name}: ${formatValue(y, column)}` }));
    drawSeries(plot, points, seriesIndex);
  });
  return createElement("div", {}, plot.svg, renderLegend(series.map(([name], index) => [name, buildStroke(index)])));
}
