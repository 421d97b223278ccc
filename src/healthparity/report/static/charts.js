// Draws each chart when it comes into view, and all of them before printing.

const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);

function embed(target, spec, renderer = "svg") {
  const fitted = spec.facet ? {} : { width: "container", autosize: { type: "fit-x", contains: "padding" } };
  return vegaEmbed(target, { ...fitted, ...spec }, { actions: false, renderer, config: CONFIG });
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
addEventListener("beforeprint", () => figures.forEach(draw));
