// Applies the filters to tables and charts, and draws the charts one by one so that the page stays responsive.

const MOST_LINES = 12;
const MOST_BARS = 24;
const MOST_DOTS = 1500;
const specifications = read("specifications");
const form = document.getElementById("filters");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const onlyNode = labels.size === 1 ? [...labels.keys()][0] : "";

// What an element is about, from itself and all that it lies in.
function about(element) {
  const headings = [];
  for (let group = element; group; group = group.parentElement.closest(".group")) {
    headings.push(...all(":scope > :is(h2, h3, figcaption), :scope[data-workload] > .lead", group));
  }
  return {
    node: element.closest("[data-node]")?.dataset.node ?? onlyNode,
    workload: element.closest("[data-workload]")?.dataset.workload,
    words: headings.map((heading) => heading.textContent).join(" "),
  };
}

function unpack({ count, columns }) {
  const blank = Object.fromEntries(["index", ...Object.keys(columns)].map((name) => [name, null]));
  const rows = Array.from({ length: count }, (_, index) => ({ ...blank, index }));
  for (const [name, { words, values }] of Object.entries(columns)) {
    values.forEach((value, index) => (rows[index][name] = words ? words[value] : value));
  }
  return rows;
}

const figures = all("figure").map((element) => {
  const packed = JSON.parse(element.querySelector("script").textContent);
  return { ...packed, element, rows: unpack(packed), context: about(element) };
});

function filterTable(table, passes) {
  const context = about(table);
  const lines = all("tbody tr", table);
  const kept = lines.filter(({ dataset, cells }) =>
    passes({
      node: dataset.node ?? context.node,
      workload: dataset.workload ?? context.workload,
      text: () => [context.words, ...[...cells].map((cell) => cell.textContent)].join(" "),
    }),
  );
  const isCut = kept.length > 2 * MOST_LINES && !table.classList.contains("whole");
  const shown = new Set(isCut ? kept.slice(0, MOST_LINES) : kept);
  for (const line of lines) line.hidden = !shown.has(line);
  Object.assign(table.querySelector(".more"), { hidden: !isCut, textContent: `Show all ${kept.length}` });
  table.hidden = !kept.length;
}

function filterFigure(figure, passes) {
  const { node, workload, words } = figure.context;
  const text = (row) => [words, ...Object.values(row).filter((value) => typeof value === "string")].join(" ");
  figure.shown = figure.rows.filter((row) =>
    passes({ node: row.node || node, workload: row.workload ?? workload, text: () => text(row) }),
  );
  figure.element.hidden = !figure.shown.length;
}

function linesOf(rows, fields = ["problem", "model"]) {
  const lines = new Map();
  for (const row of rows) {
    const key = fields.reduce((words, name) => `${words} ${row[name]}`, "");
    (lines.get(key) ?? lines.set(key, []).get(key)).push(row);
  }
  return [...lines.values()];
}

function trimmed(row) {
  const [value, low, high, gap, count, samples] = row.trimmed;
  return { ...row, value, low, high, gap, count, samples, remark: "trimmed" };
}

// Too many dots would only cover each other. Slow devices and each line's ends are always kept.
function thinned(rows) {
  const step = Math.ceil(rows.length / MOST_DOTS);
  return linesOf(rows).flatMap((line) =>
    line
      .sort((a, b) => a.value - b.value)
      .filter((row, rank) => row.tone === "slow" || rank % step === 0 || rank < 10 || rank >= line.length - 10),
  );
}

async function draw(figure) {
  let rows = form.trim?.checked ? figure.shown.map((row) => (row.trimmed ? trimmed(row) : row)) : figure.shown;
  const isCrowd = rows.length > MOST_BARS && linesOf(rows).length < rows.length / 2;
  const chart = figure.chart !== "bars" || !isCrowd ? figure.chart : "gap" in rows[0] ? "spread" : "swarm";
  if (chart !== figure.chart) rows = thinned(rows.filter((row) => row.value));
  const titled = (_, value) => (value === "$x" ? figure.x : value === "$y" ? figure.y : value);
  const specification = { ...JSON.parse(JSON.stringify(specifications[chart]), titled), datasets: { rows: structuredClone(rows) } };
  const { pixels, fields } = specification.usermeta ?? {};
  if (pixels) specification.height = pixels * linesOf(rows, fields).length;
  figure.drawn?.finalize();
  figure.drawn = await vegaEmbed(figure.element.querySelector(".chart"), specification, {
    renderer: rows.length > 400 ? "canvas" : "svg",
    actions: { export: true, source: false, compiled: false, editor: false },
    scaleFactor: { png: 2, svg: 1 },
  });
}

async function update() {
  document.body.dataset.state = "drawing";
  const passes = filterOf(form.show.value, form.hide.value);
  for (const table of all("main .table")) filterTable(table, passes);
  for (const figure of figures) filterFigure(figure, passes);
  for (const group of all("main .group")) group.hidden = !group.querySelector(":is(.table, figure):not([hidden])");
  for (const link of all("nav a[href^='#']")) link.hidden = document.querySelector(link.hash).hidden;
  document.body.classList.toggle("trim", Boolean(form.trim?.checked));

  const state = [
    form.show.value && `Showing only ${form.show.value}.`,
    form.hide.value && `Hiding ${form.hide.value}.`,
    form.trim?.checked && `Outlying samples are left out of ${figures.flatMap((f) => f.rows.filter((r) => r.trimmed)).length} results.`,
  ].filter(Boolean);
  const textContent = `${state.join(" ")} The verdict above covers everything.`;
  Object.assign(document.getElementById("state"), { hidden: !state.length, textContent });

  for (const figure of figures.filter((each) => each.shown.length)) {
    await new Promise((resume) => setTimeout(resume));
    if (waiting > 1) return;
    await draw(figure);
  }
  document.body.dataset.state = "ready";
}

// Updates run one after another, and one that has been overtaken stops early.
let waiting = 0;
let queue = Promise.resolve();
function refresh() {
  waiting += 1;
  queue = queue.then(() => waiting === 1 && update()).catch(console.error).finally(() => (waiting -= 1));
}

form.addEventListener("input", refresh);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", ({ target }) => {
  if (target.matches(".more")) target.closest(".table").classList.add("whole");
  else if (target.matches("td.node")) form.show.value = `node=${target.textContent}`;
  else return;
  refresh();
});
refresh();
