"use strict";
const { model, classes, cuts, prevalence } = JSON.parse(document.getElementById("numbers").textContent);
const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (a, b) => sum(a.map((value, j) => value * b[j]));

// Users' text only ever becomes a text node.
function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function percent(value) {
  if (Number.isNaN(value)) return "–";
  if (value === 0 || value === 1) return `${100 * value}%`;
  return value < 0.0005 ? "<0.1%" : value >= 0.9995 ? ">99.9%" : `${(100 * value).toFixed(1)}%`;
}

function count(value) {
  return value.toLocaleString("en-US", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

// `data-value` keeps the number in full.
function show(node, value, text) {
  node.dataset.value = value;
  node.textContent = text;
  return node;
}

function moveThreshold() {
  const place = Number(byId("slider").value);
  const threshold = cuts.thresholds[place], hits = cuts.hits[place], alarms = cuts.alarms[place];
  const misses = cuts.events - hits, cleared = cuts.others - alarms;
  const rates = {
    sensitivity: hits / cuts.events,
    specificity: cleared / cuts.others,
    positive_predictive_value: hits / (hits + alarms),
    negative_predictive_value: cleared / (cleared + misses),
    error: (misses + alarms) / (cuts.events + cuts.others),
  };
  if (prevalence !== null) {
    const caught = prevalence * rates.sensitivity;
    rates.at_prevalence = caught / (caught + (1 - prevalence) * (1 - rates.specificity));
  }
  byId("slider").ariaValueText = show(byId("threshold"), threshold, Number(threshold.toPrecision(3))).textContent;
  for (const [id, value] of Object.entries({ hits, misses, alarms, cleared })) show(byId(id), value, count(value));
  for (const [id, value] of Object.entries(rates)) show(byId(id), value, percent(value));
}

// Past the last knot the cubes cancel, so there a term goes on along its tangent.
function splineTerms(x, knots) {
  const [before, last] = knots.slice(-2), span = last - knots[0];
  const cube = (knot) => (Math.max(Math.min(x, last) - knot, 0) / span) ** 3;
  return knots.slice(0, -2).map((knot) =>
    span * (cube(knot) - cube(before) * (last - knot) / (last - before))
    + Math.max(x - last, 0) * 3 * ((last - knot) / span) * ((before - knot) / span));
}

// A cell is a number, a level's place, or null where it is missing or was never seen.
function factors(column, cell) {
  if (column.type === "category") return column.shares.map((share, j) => cell === null ? share : Number(cell === j)).slice(1);
  const x = cell ?? column.mean;
  return [x, ...(column.knots ? splineTerms(x, column.knots) : [])];
}

function scores(cells) {
  const { columns, interactions = [] } = model.schema, { intercept, coef, centre, diagonal, root } = model.score;
  const own = new Map(columns.map((column, j) => [column.name, factors(column, cells[j])]));
  const terms = [
    ...columns.flatMap((column, j) => [...own.get(column.name), ...(column.indicator ? [Number(cells[j] === null)] : [])]),
    ...interactions.flatMap(([a, b]) => own.get(a).flatMap((first) => own.get(b).map((second) => first * second))),
  ];
  return intercept.map((start, k) => {
    const gaps = centre ? terms.map((term, j) => term - centre[k][j]) : [];
    const whitened = root ? root[k].map((row) => dot(row, gaps)) : gaps.map((gap, j) => gap * diagonal[k][j]);
    return start + dot(coef[k], terms) - dot(whitened, whitened) / 2;
  });
}

function field(column) {
  if (column.type === "number") {
    return Object.assign(element("input"), { value: Number(column.mean.toPrecision(4)), autocomplete: "off" });
  }
  const select = element("select");
  select.append(...column.levels.map((level, j) => new Option(level, j)));
  select.append(new Option(column.levels.includes("(missing)") ? "(new level)" : "(new level, or missing)", ""));
  select.value = column.shares.indexOf(Math.max(...column.shares));
  return select;
}

// NaN marks a cell that cannot be scored. A comma could be a decimal mark or not, so it is refused.
function read(input, column) {
  const text = input.value.trim();
  if (text === "") return column.type === "number" && model.schema.missing === "raise" ? NaN : null;
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : NaN;
}

function calculate(inputs) {
  const columns = model.schema.columns, cells = inputs.map((input, j) => read(input, columns[j]));
  inputs.forEach((input, j) => input.setAttribute("aria-invalid", Number.isNaN(cells[j])));
  const faulty = cells.findIndex(Number.isNaN), found = scores(cells), top = Math.max(...found);
  if (faulty >= 0 || !found.every(Number.isFinite)) {
    const fault = faulty < 0 ? "A value is too large to score." : `“${columns[faulty].name}” needs a number, such as 1234.5.`;
    return byId("answer").replaceChildren(element("b", fault));
  }
  const odds = found.map((score) => Math.exp(score - top)), chances = odds.map((value) => value / sum(odds));
  const event = model.classes.indexOf(model.positive), probable = model.output === "probabilities";
  const predicted = model.threshold === null ? found.indexOf(top) : chances[event] >= model.threshold ? event : 1 - event;
  byId("answer").replaceChildren(
    show(element("b"), predicted, `Predicted: ${classes[predicted]}`),
    ...classes.map((name, k) => probable
      ? show(element("span"), chances[k], `P(${name}) ${percent(chances[k])}`)
      : show(element("span"), found[k], `score(${name}) ${found[k].toPrecision(4)}`)),
  );
}

if (cuts) {
  byId("slider").hidden = false;
  byId("slider").addEventListener("input", moveThreshold);
  moveThreshold();
}
if (model) {
  const inputs = model.schema.columns.map(field);
  model.schema.columns.forEach((column, j) => byId("fields").appendChild(element("label", column.name)).append(inputs[j]));
  byId("fields").addEventListener("input", () => calculate(inputs));
  byId("calculator").hidden = false;
  calculate(inputs);
}

// Paper has nothing to click, so folded tables open for printing.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => { details.open = true; });
});
addEventListener("afterprint", () => folded.forEach((details) => { details.open = false; }));
