// The threshold explorer. It only looks up rows of a table.
for (const widget of document.querySelectorAll(".widget.explorer")) {
  const { columns, views } = dataOf(widget);
  const [menu, slider, output, caption, body] = ["select", "input", "output", "caption", "tbody"].map((tag) => widget.querySelector(tag));
  // Where the slider was left for each score.
  const places = new Map();

  const isolated = (textContent) => Object.assign(document.createElement("bdi"), { textContent });

  function mark(className, colour, width) {
    const span = Object.assign(document.createElement("span"), { className });
    Object.assign(span.style, { background: colour, width });
    return span;
  }

  function update() {
    const { title, score, thresholds, start, groups } = views[menu.selectedIndex];
    const place = places.get(score) ?? start;
    slider.max = thresholds.length - 1;
    slider.value = place;
    output.textContent = slider.ariaValueText = thresholds[place] ?? "none";
    caption.replaceChildren(isolated(title), `, at a threshold of ${output.textContent}`);
    body.replaceChildren();
    for (const { name, colour, steps } of groups) {
      const row = body.insertRow();
      Object.assign(row.insertCell(), { className: "unbroken" }).append(mark("swatch", colour), isolated(name));
      if (!steps[place]) Object.assign(row.insertCell(), { colSpan: columns.length, className: "withheld" }).append("Not shown at this threshold");
      for (const text of steps[place] ?? []) row.insertCell().append(text, text.endsWith("%") ? mark("bar", colour, text) : "");
    }
  }

  menu.addEventListener("change", update);
  slider.addEventListener("input", () => {
    places.set(views[menu.selectedIndex].score, slider.valueAsNumber);
    update();
  });
  update();
}
