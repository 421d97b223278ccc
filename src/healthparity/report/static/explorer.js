// The threshold explorer. It only looks up rows of the ROC table.
for (const widget of document.querySelectorAll(".widget.explorer")) {
  const views = dataOf(widget);
  const [menu, slider, output, body] = ["select", "input", "output", "tbody"].map((tag) => widget.querySelector(tag));
  let thresholds = [];

  const nearest = (items, wanted, valueOf) =>
    items.reduce((a, b) => (Math.abs(valueOf(b) - wanted) < Math.abs(valueOf(a) - wanted) ? b : a));

  function mark(className, colour, width) {
    const span = Object.assign(document.createElement("span"), { className });
    Object.assign(span.style, { background: colour, width });
    return span;
  }

  function update() {
    const wanted = thresholds[slider.valueAsNumber];
    output.textContent = slider.ariaValueText = String(wanted);
    body.replaceChildren();
    for (const { name, colour, steps } of views[menu.selectedIndex].groups) {
      const [threshold, ...figures] = nearest(steps, wanted, (step) => step[0]);
      const row = body.insertRow();
      row.insertCell().append(mark("swatch", colour), name);
      row.insertCell().append(String(threshold));
      figures.forEach((value, i) => {
        const cell = row.insertCell();
        if (value === null) cell.append("undefined");
        else if (i < 3) cell.append(`${Math.round(100 * value)}%`, mark("bar", colour, `${100 * value}%`));
        else cell.append(value.toFixed(0));
      });
    }
  }

  function choose() {
    const { groups, start } = views[menu.selectedIndex];
    thresholds = [...new Set(groups.flatMap((group) => group.steps.map((step) => step[0])))].sort((a, b) => a - b);
    slider.max = thresholds.length - 1;
    slider.value = start.length ? thresholds.indexOf(start[0]) : thresholds.length >> 1;
    update();
  }

  menu.addEventListener("change", choose);
  slider.addEventListener("input", update);
  choose();
}
