// What `healthparity predict` works out, from the same model. It touches nothing on the page.
// `values` maps each column to a number or a level, or to null if there is none that can be used.

const OTHER = "(other)";
const logit = (share) => Math.log(share / (1 - share));
const expit = (logOdds) => 1 / (1 + Math.exp(-logOdds));
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);
const outside = (value, range) => range !== null && (value < range[0] || value > range[1]);
const binOf = (value, cuts) => cuts.filter((cut) => cut <= value).length;
const weightOf = (term, level) => term.weights.find(([name]) => name === level)?.[1];

// A term's part of the log odds for the average patient.
function average(term) {
  if (term.kind === "number") return 0;
  const shares = term.shares.length ? term.shares : term.weights.map(() => 1);
  const sum = (numbers) => numbers.reduce((a, b) => a + b);
  return sum(term.weights.map(([, weight], i) => weight * shares[i])) / sum(shares);
}

// The value, or its share of the expected one.
function relative(term, values) {
  const value = values.get(term.name);
  if (value === null || !term.expected) return value;
  const expected = total(term.expected, values);
  return expected > 0 ? value / expected : null;
}

function contribution(term, values) {
  const value = relative(term, values);
  if (value === null) return term.if_missing ?? average(term);
  if (term.kind === "number") return term.weight * (value - term.mean);
  if (term.kind === "bins") return term.weights[binOf(value, term.cuts)][1];
  return weightOf(term, value) ?? weightOf(term, OTHER) ?? term.weights[0][1];
}

const total = (linear, values) => linear.terms.reduce((sum, term) => sum + contribution(term, values), linear.intercept);
const termsOf = (linear) => [...linear.terms, ...linear.terms.flatMap((term) => (term.expected ? termsOf(term.expected) : []))];

// The patient's group. It is null if an answer is blank, and undefined if the model has no such group.
function groupOf(attribute, values) {
  const pieces = attribute.pieces.map(({ column, cuts, names }) => {
    const value = values.get(column);
    if (value === null) return null;
    if (cuts.length) return Number.isNaN(Number(value)) ? "" : names[binOf(Number(value), cuts)];
    return typeof value === "string" ? value : (names.find((name) => Number(name) === value) ?? "");
  });
  return pieces.includes(null) ? null : attribute.levels.find((level) => level === pieces.join(" + "));
}

// The columns whose answers, each sound by itself, this model cannot decide on or has seldom seen.
function limits(disease, values) {
  const [uncovered, rare] = [[], []];
  const terms = termsOf(disease.log_odds);
  for (const name of disease.inputs) {
    const [term, value] = [terms.find((one) => one.name === name), values.get(name)];
    if (term.kind === "category" && value !== null && (value === OTHER || weightOf(term, value) === undefined)) {
      (term.takes_others ? rare : uncovered).push(name);
    }
    if (term.expected && total(term.expected, values) <= 0) uncovered.push(...term.expected.terms.map((one) => one.name));
  }
  for (const attribute of [disease.split, disease.cut_by].filter(Boolean)) {
    const group = groupOf(attribute, values);
    if (group === undefined || (group === null && attribute === disease.cut_by)) {
      uncovered.push(...attribute.pieces.map((piece) => piece.column));
    }
  }
  return { uncovered, rare };
}

function predicted(disease, values) {
  const group = disease.split && groupOf(disease.split, values);
  const linear = (group !== null && own(disease.by_level, group)) || disease.log_odds;
  const logOdds = total(linear, values);
  const { threshold, thresholds } = disease.cutoffs;
  const cut = Number(disease.cut_by ? own(thresholds, groupOf(disease.cut_by, values)) : threshold);
  const interval = disease.prevalence_interval?.map((share) => expit(logOdds + logit(share) - logit(disease.prevalence)));
  const reasons = linear.terms
    .filter((term) => values.get(term.name) !== null)
    .map((term) => ({ term, part: contribution(term, values) - average(term) }))
    .sort((a, b) => Math.abs(b.part) - Math.abs(a.part));
  return { risk: expit(logOdds), positive: expit(logOdds) >= cut, cut, interval, reasons };
}
