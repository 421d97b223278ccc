// Draws each chart when it comes into view, and all of them before printing.

const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);

// In pixels: a panel with the space beside it, the axis to the left of the panels, and a phone.
const [PANEL, AXIS, NARROW] = [160, 45, 420];

function embed(target, spec, renderer = "svg") {
  // A chart in a folded section may have no width yet.
  const width = target.clientWidth || Math.min(document.querySelector("main").clientWidth - 40, 540);
  const fitted = spec.facet
    ? { columns: Math.max(Math.floor((width - AXIS) / PANEL), 1) }
    : { width: spec.width ?? width, autosize: { type: "fit-x", contains: "padding" } };
  // A legend that is wider than the plot takes its room from the plot.
  const config = { ...CONFIG, legend: { ...CONFIG.legend, columns: width < NARROW ? 1 : 3 } };
  return vegaEmbed(target, { ...spec, ...fitted }, { actions: false, renderer, config });
}

async function draw(figure) {
  if (figure.dataset.state) return;
  figure.dataset.state = "drawing";
  await embed(figure.querySelector(".chart"), dataOf(figure));
  figure.dataset.state = "drawn";
}

// Text that a spreadsheet would run as a formula gets an apostrophe before it.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const inert = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return `"${inert.replaceAll('"', '""')}"`;
}

function download(name, rows) {
  const lines = [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)];
  const text = lines.map((cells) => cells.map(csvCell).join(",")).join("\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text, "\n"], { type: "text/csv" }));
  link.download = `${name}.csv`;
  link.click();
}

const figures = [...document.querySelectorAll(".charts figure")];
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "600px" },
);
for (const figure of figures) {
  watcher.observe(figure);
  const name = figure.querySelector("figcaption").textContent;
  figure.querySelector(".download").addEventListener("click", () => download(name, dataOf(figure).data.values));
}

// Printing does not wait for drawing, so the other charts are drawn while the page is idle.
async function drawTheRest() {
  for (const figure of figures) {
    await new Promise((resume) => setTimeout(resume, 20));
    await draw(figure);
  }
  document.body.dataset.state = "drawn";
}
drawTheRest();

// When the window changes width, as when a phone is turned, the charts are fitted to it again.
let [drawnAt, settling] = [innerWidth, null];
addEventListener("resize", () => {
  clearTimeout(settling);
  settling = setTimeout(() => {
    if (innerWidth === drawnAt || matchMedia("print").matches) return;
    drawnAt = innerWidth;
    for (const element of [document.body, ...figures]) delete element.dataset.state;
    drawTheRest();
  }, 200);
});
addEventListener("beforeprint", () => figures.forEach(draw));
