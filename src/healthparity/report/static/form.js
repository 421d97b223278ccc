// The screening form. It works out what `healthparity predict` does, from the same model.
// Every name is set as text, never as markup.

const form = document.querySelector("form");
const results = document.querySelector(".results");
const controls = new Map();
const logit = (share) => Math.log(share / (1 - share));
const expit = (logOdds) => 1 / (1 + Math.exp(-logOdds));
const percent = (risk) => (risk > 0.999 ? "over 99.9%" : risk < 0.001 ? "under 0.1%" : `${(100 * risk).toFixed(1)}%`);
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A name that runs from right to left would take the numbers beside it along.
const isolated = (name) => (/[\u0590-\u08ff\ufb1d-\ufefc\u202a-\u202e]/.test(name) ? `\u2068${name}\u2069` : name);

function addField(name, choices, hint = "") {
  if (controls.has(name)) return;
  const control = choices
    ? element("select", { name }, new Option("not known", ""), ...choices.map(([text, value]) => new Option(text, value)))
    : element("input", { name, type: "text", inputMode: "decimal", placeholder: hint });
  controls.set(name, control);
  form.querySelector(".fields").append(element("label", {}, element("span", {}, name), control));
}

const asChoices = (levels) => levels.map((level) => [level, level]);

// A split such as "age:52" follows from a number that the form already asks for.
function cutOf(spec) {
  const [, column, cut] = spec.match(/^(.*):(-?[\d.e+-]+)$/s) ?? [];
  return INPUTS.some((term) => term.name === column && term.kind !== "category") ? [column, Number(cut)] : null;
}

for (const term of INPUTS) {
  if (term.kind === "category") addField(term.name, asChoices([...new Set([...Object.keys(term.weights), ...(term.takes_others ? ["(other)"] : [])])].sort()));
  else addField(term.name, term.yes_or_no ? [["no", "0"], ["yes", "1"]] : null, `${term.low} to ${term.high}`);
}
for (const { split_by, split_levels, cutoffs } of MODEL.diseases) {
  if (split_by && !cutOf(split_by)) addField(split_by, asChoices(split_levels));
  if (cutoffs.attribute) addField(cutoffs.attribute, asChoices(Object.keys(cutoffs.thresholds)));
}

const textOf = (name) => controls.get(name).value.trim();

// null is missing, and NaN is not a number. "1,234" could be either of two, so it is neither.
function numberOf(name) {
  const text = textOf(name);
  if (text === "") return null;
  const sound = /^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(text) && !/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text);
  return sound ? Number(text.replace(",", ".")) : NaN;
}

function contribution(term) {
  const ifMissing = term.if_missing ?? 0;
  if (term.kind === "category") return textOf(term.name) === "" ? ifMissing : (own(term.weights, textOf(term.name)) ?? own(term.weights, "(other)") ?? 0);
  let value = numberOf(term.name);
  if (value === null) return ifMissing;
  if (term.kind === "number") return term.weight * (value - term.mean);
  if (term.expected) {
    const expected = total(term.expected);
    if (!(expected > 0)) return ifMissing;
    value /= expected;
  }
  return Object.values(term.weights)[term.cuts.filter((cut) => cut <= value).length];
}

const total = (linear) => linear.terms.reduce((sum, term) => sum + contribution(term), linear.intercept);

function modelFor({ split_by, split_levels, by_level, log_odds }) {
  if (!split_by) return log_odds;
  const [column, cut] = cutOf(split_by) ?? [];
  if (column === undefined) return own(by_level, textOf(split_by)) ?? log_odds;
  return (numberOf(column) !== null && own(by_level, split_levels[Number(numberOf(column) >= cut)])) || log_odds;
}

function card(disease) {
  const linear = modelFor(disease);
  const logOdds = total(linear);
  const risk = expit(logOdds);
  const { attribute, threshold, thresholds } = disease.cutoffs;
  const cut = Number(attribute ? own(thresholds, textOf(attribute)) : threshold);
  const [low, high] = (disease.prevalence_interval ?? []).map((share) => expit(logOdds + logit(share) - logit(disease.prevalence)));
  const decision = Number.isNaN(cut)
    ? `No decision: choose ${attribute}`
    : `${risk >= cut ? "Positive: refer" : "Negative"} (the cut-off is ${cut > 1 ? "never reached" : percent(cut)})`;
  const drivers = linear.terms
    .map((term) => [term, contribution(term)])
    .filter(([, part]) => Math.abs(part) >= 0.05)
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, 5)
    .map(([term, part]) => {
      const against = term.kind === "number" ? "the average patient" : Object.keys(term.weights).find((level) => !term.weights[level]);
      const given = controls.get(term.name).selectedOptions?.[0].text ?? (textOf(term.name) || "not known");
      return element("li", {}, `${isolated(term.name)} (${isolated(given)}) ${part > 0 ? "raises" : "lowers"} the odds: ${Math.exp(part).toPrecision(2)} times those of ${against}`);
    });
  const section = element(
    "section",
    { className: risk >= cut ? "result positive" : "result" },
    element("h2", {}, `${isolated(disease.outcome)}: ${percent(risk)} risk`),
    element("p", { className: "decision" }, decision),
    low === undefined ? "" : element("p", {}, `${percent(low)} to ${percent(high)}, allowing only for the uncertain prevalence.`),
    element("ul", {}, ...drivers),
  );
  section.dataset.risk = risk;
  return section;
}

function update() {
  const warn = (text) => element("p", { className: "gate" }, text);
  const numbers = INPUTS.filter((term) => term.kind !== "category");
  const unreadable = numbers.filter((term) => Number.isNaN(numberOf(term.name)));
  if (unreadable.length) return results.replaceChildren(...unreadable.map((term) => warn(`${term.name} is not a plain number.`)));
  // No result is shown until the answers that nearly every training patient had are in.
  const needed = INPUTS.filter((term) => term.if_missing === null && textOf(term.name) === "");
  if (needed.length || INPUTS.every((term) => textOf(term.name) === "")) {
    return results.replaceChildren(element("p", {}, `Still needed: ${needed.map((term) => isolated(term.name)).join(", ") || "any answer"}.`));
  }
  const outside = numbers.filter(({ name, low, high }) => numberOf(name) !== null && (numberOf(name) < low || numberOf(name) > high));
  results.replaceChildren(
    ...outside.map(({ name, low, high }) => warn(`${name} is outside the training range, ${low} to ${high}. The result may be wrong.`)),
    ...MODEL.diseases.map(card),
  );
}

form.addEventListener("input", update);
form.addEventListener("reset", () => setTimeout(update));
form.addEventListener("submit", (event) => event.preventDefault());
update();
