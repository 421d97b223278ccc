// The form's questions. Every name and word is set as text, never as markup.

const LANGUAGE = document.documentElement.lang;
const formatted = (value, options) => new Intl.NumberFormat(LANGUAGE, { useGrouping: false, ...options }).format(value);
const figure = (value) => formatted(value, { maximumSignificantDigits: 4 });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A name that runs the other way would take the numbers beside it along.
const isolated = (...parts) => element("bdi", {}, ...parts);

// One of the form's texts, as nodes, with its {placeholders} filled in.
function say(key, parts = {}) {
  const pieces = WORDS[key].split(/\{(\w+)\}/);
  return pieces.flatMap((piece, i) => (i % 2 === 0 ? piece : typeof parts[piece] === "string" ? isolated(parts[piece]) : parts[piece]));
}

// Unicode has each script's digits in a row, from 0.
function latinDigit(digit) {
  let before = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - before - 1))) before++;
  return before % 10;
}

// NaN if it is no number. "1,234" could be either of two, so it is neither.
function numberIn(typed) {
  const text = typed.replace(/\p{Nd}/gu, latinDigit).replace("\u066b", ".").replace("\u2212", "-");
  const sound = /^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(text) && !/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text);
  return sound ? Number(text.replace(",", ".")) : NaN;
}

class Field {
  constructor(question, id) {
    const { column: name, answers, optional, unit, other_units } = question;
    this.question = question;
    this.units = [[unit ?? "", 1, 0], ...other_units];
    this.control = answers.length
      ? element("select", { name, id }, new Option(optional ? WORDS.not_known : WORDS.choose, ""), ...answers.map(([value, text]) => new Option(text, value)))
      : element("input", { name, id, type: "text", dir: "ltr", inputMode: this.canBeNegative() ? "text" : "decimal", enterKeyHint: "next" });
    this.control.required = !optional;
    this.control.setAttribute("aria-describedby", `${id}-unit ${id}-hint ${id}-message`);
    this.unit = other_units.length ? element("select", {}, ...this.units.map(([text]) => new Option(text))) : isolated(unit ?? "");
    this.unit.id = `${id}-unit`;
    if (other_units.length) this.unit.setAttribute("aria-label", `${WORDS.unit}: ${question.text}`);
    this.hint = element("p", { className: "hint", id: `${id}-hint` });
    this.message = element("p", { className: "message", id: `${id}-message` });
    const label = element("label", { htmlFor: id }, isolated(question.text), optional ? element("span", { className: "optional" }, ` (${WORDS.optional})`) : "");
    const entry = element("div", { className: "entry" }, this.control, unit ? this.unit : "");
    this.element = element("div", { className: "field" }, label, entry, this.hint, this.message);
  }

  // A phone's keypad for decimals may have no minus sign.
  canBeNegative() {
    const { possible } = this.question;
    return !possible || this.units.some(([, , plus]) => possible[0] < plus);
  }

  get chosenUnit() {
    return this.units[this.unit.selectedIndex ?? 0];
  }

  // `state` is "blank", "not_a_number", "impossible", "unusual" or "sound".
  read() {
    const { kind, answers, possible, usual, or_zero } = this.question;
    const text = answers.length ? this.control.value : this.control.value.trim();
    if (text === "") return { state: "blank", value: null };
    if (kind === "choice") return { state: "sound", value: text };
    const [, times, plus] = this.chosenUnit;
    const typed = answers.length ? Number(text) : numberIn(text);
    // Rounding error must not move a converted value across a cut.
    const value = times === 1 && !plus ? typed : Number((typed * times + plus).toPrecision(12));
    if (!Number.isFinite(value)) return { state: "not_a_number", value: null };
    if (!answers.length && outside(value, possible) && !(or_zero && value === 0)) return { state: "impossible", value: null };
    return { state: outside(value, usual) ? "unusual" : "sound", value };
  }

  // A text about one of its ranges, in the unit that is chosen.
  about(key, range) {
    const [unit, times, plus] = this.chosenUnit;
    const [low, high] = range.map((end) => figure((end - plus) / times));
    return say(key, { low, high: unit ? [isolated(high), " ", isolated(unit)] : high });
  }

  shown() {
    if (this.question.answers.length) return [isolated(this.control.selectedOptions[0].text)];
    return [isolated(this.control.value.trim()), ...(this.chosenUnit[0] ? [" ", isolated(this.chosenUnit[0])] : [])];
  }

  // A blank is marked only once a result has been asked for.
  mark(state, asked) {
    const { usual, possible, optional, answers } = this.question;
    const messages = {
      blank: () => (asked && !optional ? say("required") : []),
      not_a_number: () => say("not_a_number"),
      impossible: () => this.about("impossible", possible),
      unusual: () => this.about("unusual", usual),
      sound: () => [],
    };
    const message = messages[state]();
    this.message.replaceChildren(...message);
    this.hint.replaceChildren(...(usual && !answers.length ? this.about("usual", usual) : []));
    this.control.setAttribute("aria-invalid", message.length > 0 && state !== "unusual");
  }
}
