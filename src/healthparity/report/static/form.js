// The screening form: its results, and its buttons.

const form = document.querySelector("form");
const [results, brief, clear, undo, bar] = [".results", ".brief", ".clear", ".undo", ".bar"].map((name) => document.querySelector(name));
const fields = new Map(QUESTIONS.map((question, i) => [question.column, new Field(question, `question-${i}`)]));
// A reason that moves the odds by less than about 5% is not worth a line.
const [LEAST_REASON, MOST_REASONS] = [0.05, 5];
let asked = false;
let cleared = null;

const line = (className, ...parts) => element("p", { className }, ...parts);
const share = (value, digits = 1) => formatted(value, { style: "percent", minimumFractionDigits: digits, maximumFractionDigits: digits });
const percent = (risk) => (risk > 0.999 ? say("over", { risk: share(0.999) }) : risk < 0.001 ? say("under", { risk: share(0.001) }) : share(risk));
const named = (columns) => [...new Set(columns)].flatMap((column, i) => [i ? " · " : "", isolated(fields.get(column).question.text)]);
const about = (key, columns) => (columns.length ? [say(key, { questions: named(columns) })] : []);

function reasonList(key, reasons, values) {
  const items = reasons.map(({ term, part }) => {
    const ofExpected = term.expected ? [" · ", ...say("of_expected", { share: share(relative(term, values), 0) })] : [];
    const factor = formatted(Math.exp(part), { minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
    const odds = element("span", { className: "muted" }, " (", ...say("odds", { factor }), ")");
    return element("li", {}, ...named([term.name]), " ", element("b", {}, ...fields.get(term.name).shown()), ...ofExpected, odds);
  });
  return items.length ? [element("h3", {}, WORDS[key]), element("ul", { className: key }, ...items)] : [];
}

function undecided(disease, stops, blank) {
  const heading = element("h2", {}, isolated(disease.name));
  const section = element("section", { className: "undecided" }, heading, line("decision", WORDS.no_decision), ...stops.map((parts) => line("", ...parts)));
  if (!blank) section.append(line("caution", WORDS.not_negative));
  return { section, short: blank ? null : line("", isolated(disease.name), ": ", WORDS.no_decision) };
}

// One disease's section, and its line for the bar, which has none while answers are only blank.
function resultFor(disease, answers, values) {
  const having = (...states) => disease.columns.filter((column) => states.includes(answers.get(column).state));
  const wrong = having("not_a_number", "impossible");
  let needed = having("blank").filter((column) => !fields.get(column).question.optional);
  if (!needed.length && disease.inputs.every((column) => answers.get(column).state === "blank")) needed = disease.inputs;
  if (wrong.length || needed.length) {
    return { needed, ...undecided(disease, [...about("to_check", wrong), ...about("still_needed", needed)], !wrong.length) };
  }
  const { uncovered, rare } = limits(disease, values);
  if (uncovered.length) return undecided(disease, about("not_covered", uncovered), false);

  const { risk, positive, cut, interval, reasons } = predicted(disease, values);
  const found = (kind) => WARNINGS.some((one) => one.kind === kind && [null, disease.outcome].includes(one.outcome));
  const cautions = [...about("not_given", having("blank")), ...about("rare", [...having("unusual"), ...rare])];
  const plain = positive ? WORDS.positive : WORDS.negative;
  const decision = () => (found("fault") ? say("unreliable", { decision: plain }) : cautions.length ? say("with_caution", { decision: plain }) : [plain]);
  const advice = positive ? (disease.text.if_positive ?? WORDS.if_positive) : (disease.text.if_negative ?? WORDS.if_negative);
  const told = reasons.filter(({ part }) => Math.abs(part) >= LEAST_REASON).slice(0, MOST_REASONS);
  const section = element(
    "section",
    { className: "result" },
    element("h2", {}, isolated(disease.name)),
    line("decision", ...decision()),
    found("fault") ? line("fault", WORDS.study_fault) : line("advice", isolated(advice)),
    ...cautions.map((parts) => line("caution", ...parts)),
    line("", element("b", {}, ...say("risk", { risk: percent(risk) })), " · ", ...(cut > 1 ? say("never_positive") : say("cut_off", { risk: percent(cut) }))),
    interval ? line("muted", ...say("interval", { low: percent(interval[0]), high: percent(interval[1]) })) : "",
    ...reasonList("raises", told.filter(({ part }) => part > 0), values),
    ...reasonList("lowers", told.filter(({ part }) => part < 0), values),
    found("gap") ? line("caution", WORDS.study_gap) : "",
  );
  section.classList.toggle("positive", positive);
  section.classList.toggle("cautioned", found("fault") || cautions.length > 0);
  section.dataset.risk = risk;
  return { section, short: line(positive ? "positive" : "", isolated(disease.name), ": ", ...decision()) };
}

function update() {
  const answers = new Map([...fields].map(([column, field]) => [column, field.read()]));
  const values = new Map([...answers].map(([column, { value }]) => [column, value]));
  for (const [column, field] of fields) field.mark(answers.get(column).state, asked);
  const each = DISEASES.map((disease) => resultFor(disease, answers, values));
  results.replaceChildren(...each.map(({ section }) => section));
  const needed = new Set(each.flatMap((one) => one.needed ?? []));
  const lines = each.map(({ short }) => short).filter(Boolean);
  if (needed.size) lines.push(line("", ...say("needed_count", { count: figure(needed.size) })));
  // A screen reader speaks the bar whenever it is written, so it is written only when it changes.
  if (lines.map((one) => one.textContent).join("") !== brief.textContent) brief.replaceChildren(...lines);
  undo.hidden = !cleared;
  document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
}

const controls = [...fields.values()].map((field) => field.control);
form.querySelector(".fields").append(...[...fields.values()].map((field) => field.element));
form.addEventListener("input", () => {
  cleared = null;
  update();
});
// Enter goes on to the next question, and from the last to the result.
form.addEventListener("keydown", (event) => {
  const next = event.key === "Enter" && event.target.matches("input") && controls[controls.indexOf(event.target) + 1];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  asked = true;
  update();
  const unsound = controls.find((control) => control.getAttribute("aria-invalid") === "true");
  (unsound ?? results).focus({ preventScroll: true });
  (unsound ?? results).scrollIntoView({ block: unsound ? "center" : "start" });
});
function fill(texts) {
  controls.forEach((control, i) => (control.value = texts[i] ?? ""));
  asked = false;
  update();
  controls[0].focus({ preventScroll: true });
  scrollTo(0, 0);
}
// The units stay as they are. Until something is typed, a slip can be taken back.
clear.addEventListener("click", () => {
  if (controls.some((control) => control.value)) cleared = controls.map((control) => control.value);
  fill([]);
});
undo.addEventListener("click", () => {
  const before = cleared;
  cleared = null;
  fill(before);
});
update();
