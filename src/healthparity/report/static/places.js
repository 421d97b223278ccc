// The map, and the series of the region that is searched for or clicked.
for (const widget of document.querySelectorAll(".widget.places")) {
  const { codes, names, shapes, aliases, layers, series } = dataOf(widget);
  const [search, menu] = [widget.querySelector(".search"), widget.querySelector(".layer")];
  const labels = codes.map((code, i) => (names[i] === code ? code : `${names[i]} (${code})`));
  widget.querySelector("datalist").append(...labels.map((label) => new Option(label)));
  let chosen = 0;

  function lineChart(method, fields, unit) {
    const values = fields.flatMap((field) =>
      method.dates.map((date, day) => ({ date, series: field, value: method[field][chosen][day] })),
    );
    const scale = { domain: ["reported", "corrected"] };
    const [figure, caption, chart, button] = ["figure", "figcaption", "div", "button"].map((tag) => document.createElement(tag));
    caption.textContent = `${method.method}: ${fields.join(" and ")} cases`;
    chart.className = "chart";
    chart.role = "img";
    chart.ariaLabel = `${caption.textContent} by date in ${names[chosen]}`;
    Object.assign(button, { type: "button", className: "download", textContent: "Download the numbers" });
    button.addEventListener("click", () => download(labels[chosen], values));
    figure.dataset.state = "drawn";
    figure.append(caption, chart, button);
    widget.querySelector(".series").append(figure);
    embed(chart, {
      data: { values },
      width: "container",
      height: 170,
      mark: "line",
      encoding: {
        x: { field: "date", type: "temporal", title: null, scale: { type: "utc" } },
        y: { field: "value", type: "quantitative", title: unit },
        color: { field: "series", scale: { ...scale, range: ["#55606e", "#1c2430"] } },
        strokeDash: { field: "series", scale: { ...scale, range: [[4, 3], [1, 0]] } },
      },
    });
  }

  function show(index) {
    chosen = index;
    const layer = layers[menu?.selectedIndex];
    const value = layer ? `. ${layer.title}: ${layer.values[index] ?? "none"}` : "";
    const name = Object.assign(document.createElement("bdi"), { textContent: labels[index] });
    widget.querySelector(".chosen").replaceChildren(name, value);
    widget.querySelector(".series").replaceChildren();
    for (const method of series.filter((method) => method.corrected[index])) {
      if (method.unit !== "log trend") {
        lineChart(method, ["reported", "corrected"], method.unit);
      } else {
        lineChart(method, ["reported"], "7-day mean");
        lineChart(method, ["corrected"], method.unit);
      }
    }
  }

  async function drawMap() {
    const layer = layers[menu.selectedIndex];
    const rows = codes.map((code, index) => ({ code, index, name: labels[index], value: layer.values[index] }));
    for (const [code, whole] of Object.entries(aliases)) {
      if (codes.includes(whole)) rows.push({ ...rows[codes.indexOf(whole)], code });
    }
    // The scale covers the middle 90%, so that a few regions do not wash out the rest.
    const sorted = layer.values.filter((value) => value > 0).sort((a, b) => a - b);
    const [low, high] = [0.05, 0.95].map((share) => sorted[Math.floor(share * sorted.length)] ?? 1);
    // Half and double are equally far from no change, so they get equally strong colours.
    const spansOne = layer.change && low < 1 && high > 1;
    const reach = Math.max(1 / low, high);
    const domain = spansOne ? [1 / reach, reach] : [low, high];
    const colours = spansOne ? { scheme: "blueorange", domainMid: 1 } : { scheme: "viridis", reverse: true };
    const target = widget.querySelector(".map");
    const { view } = await embed(target, {
      data: { values: structuredClone(shapes.values), format: { type: shapes.type, ...(shapes.type === "json" ? { property: "features" } : { feature: layer.feature }) } },
      width: "container",
      height: Math.min(target.clientWidth * 0.6, 560),
      projection: { type: "identity" },
      transform: [{ lookup: "id", from: { data: { values: rows }, key: "code", fields: ["index", "name", "value"] } }],
      layer: [
        { mark: { type: "geoshape", fill: "#b4bac2", stroke: "white", strokeWidth: 0.2, aria: false } },
        {
          transform: [{ filter: "datum.value != null" }, { calculate: `max(datum.value, ${domain[0]})`, as: "shade" }],
          mark: { type: "geoshape", stroke: "white", strokeWidth: 0.2, aria: false, cursor: "pointer" },
          encoding: {
            color: {
              field: "shade",
              type: "quantitative",
              scale: { type: "log", domain, clamp: true, ...colours },
              legend: { values: spansOne ? [domain[0], 1, domain[1]] : domain, format: ".2~g", gradientLength: 240, columns: 1 },
            },
            tooltip: [{ field: "name" }, { field: "value", type: "quantitative", format: ".3~g" }],
          },
        },
      ],
    }, "canvas");
    view.addEventListener("click", (_, item) => item?.datum?.index != null && show(item.datum.index));
  }

  search.addEventListener("input", () => {
    const typed = search.value.trim().toLowerCase();
    const exact = codes.findIndex((code) => code.toLowerCase() === typed);
    const index = exact >= 0 ? exact : labels.findIndex((label) => label.toLowerCase().includes(typed));
    const others = exact >= 0 ? 0 : labels.filter((label) => label.toLowerCase().includes(typed)).length - 1;
    const status = widget.querySelector(".chosen");
    if (index >= 0) show(index);
    else status.textContent = `No region that was used matches; excluded_regions.csv names the rest. Still showing ${labels[chosen]}`;
    if (typed && others > 0) status.append(`. ${others} more match.`);
  });
  widget.querySelector(".map + .download")?.addEventListener("click", () => {
    const { title, values } = layers[menu.selectedIndex];
    download(title, codes.map((region, i) => ({ region, name: names[i], value: values[i] })));
  });
  menu?.addEventListener("change", () => (show(chosen), drawMap()));
  show(Math.max(layers[0]?.values.findIndex((value) => value !== null) ?? 0, 0));
  if (menu) await drawMap();
}
