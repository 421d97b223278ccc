// The map, and the series of the region that is searched for or clicked.
for (const widget of document.querySelectorAll(".widget.places")) {
  const { codes, names, populations, shapes, parts, layers, series } = dataOf(widget);
  const [search, menu] = [widget.querySelector(".search"), widget.querySelector(".layer")];
  const labels = codes.map((code, i) => (names[i] === code ? code : `${names[i]} (${code})`));
  widget.querySelector("datalist").append(...labels.map((label) => new Option(label)));
  let chosen = 0;
  let map;
  // Each region, and each part that is drawn or searched for in its place.
  const entries = [
    ...codes.map((code, index) => ({ code, index, name: names[index] })),
    ...parts.map((part) => ({ ...part, index: codes.indexOf(part.whole) })).filter((part) => part.index >= 0),
  ].map((entry) => ({ ...entry, words: wordsOf(`${entry.name} ${entry.code}`) }));

  // Without accents, punctuation or leading zeros.
  function wordsOf(text) {
    const plain = text.normalize("NFKD").replace(/[\p{M}'’.]/gu, "").toLowerCase();
    return (plain.match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => word.replace(/^0+(?=\d)/, ""));
  }

  // The regions with a word for each that is typed. Whole words come first, and then the most people.
  function matching(text) {
    const typed = wordsOf(text);
    const rank = ({ code, words }) =>
      wordsOf(code).join() === typed.join() ? 3
      : typed.every((word, i) => words[i] === word) ? 2
      : Number(typed.every((word) => words.includes(word)));
    const found = entries.filter(({ words }) => typed.every((start) => words.some((word) => word.startsWith(start))));
    found.sort((a, b) => rank(b) - rank(a) || populations[b.index] - populations[a.index]);
    return [...new Set(found.map((entry) => entry.index))];
  }

  function lineChart(method, fields, unit) {
    const values = fields.flatMap((field) =>
      method.dates.map((date, day) => ({ date, series: field, value: method[field][chosen][day] })),
    );
    const uncorrected = method.method === "none";
    const scale = { domain: uncorrected ? fields : ["reported", "corrected"] };
    const [figure, caption, chart, button] = ["figure", "figcaption", "div", "button"].map((tag) => document.createElement(tag));
    caption.textContent = uncorrected ? "Reported cases" : `${method.method}: ${fields.join(" and ")} cases`;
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
    widget.querySelector(".others").replaceChildren();
    widget.querySelector(".series").replaceChildren();
    map?.signal("chosen", index).runAsync();
    for (const method of series.filter((method) => method.corrected[index])) {
      if (method.method === "none") {
        lineChart(method, ["reported"], method.unit);
      } else if (method.unit !== "log trend") {
        lineChart(method, ["reported", "corrected"], method.unit);
      } else {
        lineChart(method, ["reported"], "7-day mean");
        lineChart(method, ["corrected"], method.unit);
      }
    }
  }

  async function drawMap() {
    const layer = layers[menu.selectedIndex];
    const builtIn = shapes.type === "topojson";
    const drawnAs = (code) => (builtIn ? code.padStart(code.length > 2 ? 5 : 2, "0") : code);
    const rows = entries.map(({ code, index }) => ({ code: drawnAs(code), index, name: labels[index], value: layer.values[index] }));
    // The scale covers the middle 90%, so that a few regions do not wash out the rest.
    const sorted = layer.values.filter((value) => value > 0).sort((a, b) => a - b);
    const [low, high] = [0.05, 0.95].map((share) => sorted[Math.floor(share * sorted.length)] ?? 1);
    // Half and double are equally far from no change, so they get equally strong colours.
    const spansOne = layer.change && low < 1 && high > 1;
    const reach = Math.max(1 / low, high);
    const domain = spansOne ? [1 / reach, reach] : [low, high];
    const colours = spansOne ? { scheme: "blueorange", domainMid: 1 } : { scheme: "viridis", reverse: true };
    const target = widget.querySelector(".map");
    const outlines = (format) => ({ values: structuredClone(shapes.values), format: { type: shapes.type, ...format } });
    const line = (stroke, strokeWidth) => ({ type: "geoshape", filled: false, stroke, strokeWidth, aria: false });
    const isChosen = [{ filter: "datum.index === chosen" }];
    map?.finalize();
    ({ view: map } = await embed(target, {
      params: [{ name: "chosen", value: chosen }],
      data: outlines(builtIn ? { feature: layer.feature } : { property: "features" }),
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
        ...(builtIn ? [{ data: outlines({ mesh: "states", filter: "interior" }), mark: line("#1c2430", 0.6) }] : []),
        // Dark on light, so that it shows against any colour.
        { transform: isChosen, mark: line("white", 5) },
        { transform: isChosen, mark: line("#c2185b", 2.5) },
      ],
    }, "canvas"));
    map.addEventListener("click", (_, item) => {
      if (item?.datum?.index == null) return;
      show(item.datum.index);
      widget.querySelector(".series figure")?.scrollIntoView({ block: "nearest" });
    });
  }

  search.addEventListener("input", () => {
    if (!search.value.trim()) return;
    const [first, ...rest] = matching(search.value);
    const others = widget.querySelector(".others");
    if (first === undefined) return others.replaceChildren("No region that was used matches. The table of excluded regions names the rest.");
    show(first);
    if (rest.length) others.append("Also: ");
    for (const index of rest.slice(0, 5)) {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: labels[index], dir: "auto" });
      button.addEventListener("click", () => show(index));
      others.append(button, " ");
    }
    if (rest.length > 5) others.append(`and ${rest.length - 5} more`);
  });
  widget.querySelector(".map + .download")?.addEventListener("click", () => {
    const { title, values } = layers[menu.selectedIndex];
    download(title, codes.map((region, i) => ({ region, name: names[i], value: values[i] })));
  });
  menu?.addEventListener("change", () => (show(chosen), drawMap()));
  show(Math.max(layers[0]?.values.findIndex((value) => value !== null) ?? 0, 0));
  if (menu) await drawMap();
}
