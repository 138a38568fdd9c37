// The calculator. The URL holds its whole state, and every keystroke requests a new answer.
import { RequestError, keepLatest, postJson } from "./api.js";
import { resetSimulation, initializeSimulation } from "./design_simulation.js";
import { fetchPilot, initializePilotDialog } from "./design_pilot.js";
import { createElement, getElement } from "./dom.js";
import { clearErrors, showErrors } from "./forms.js";
import { drawFigures } from "./plots.js";

// Pairs of options that parameterize one quantity, each with the text of the link that selects it.
const PARAMETERIZATIONS = [
  { theta: "Type it as a fold change", log2_theta: "Type it as log2" },
  { concentration: "Type it for one variant", molecules: "Type it for the whole library" },
  { null_shape: "Type it as a Beta shape", overdispersion: "Type it as overdispersion" },
  { site_assay: "Choose an assay", on_site_fraction: "Type your own fraction" },
];

const form = getElement("design");
const controls = form.elements;
const getField = (name) => controls[name].closest(".field");
const studyInputs = [...document.querySelectorAll("[name=study]")];
const getStudyInput = () => studyInputs.find((input) => input.checked);
const inactiveOptions = new Set();
const hiddenValues = new Map();  // what the user typed in the fields that now show a solution
let response;  // undefined while the form has no valid answer
let linkedPilotId;  // of a job that the URL names, until its pilot has been loaded

const getValue = (name) => (hiddenValues.get(name) ?? controls[name].value).trim();
const isPilotInUse = () => controls.pilot_fit.value !== "" && !studyInputs.some(
  ({ dataset }) => dataset.pilotAssay !== getStudyInput().dataset.pilotAssay && controls.pilot_fit.value.includes(`"${dataset.pilotAssay}"`));

function setValue(name, value) {
  if (hiddenValues.has(name)) hiddenValues.set(name, String(value));
  else controls[name].value = value;
}

/** Show the fields that this study and question take. The others are not sent. */
function updateFields() {
  const appliesToStudy = (field) => field.dataset.studies.split(" ").includes(controls.study.value);
  // A shared DNA library cancels, so its depth cannot be solved for.
  const isDnaShared = appliesToStudy(getField("shared_dna")) && controls.shared_dna.value === "true";
  const unknowns = getStudyInput().dataset.unknowns.split(" ").filter((name) => !(isDnaShared && name === "dna_reads"));
  for (const option of controls.solve_for.options) option.disabled = option.hidden = !unknowns.includes(option.value);
  if (controls.solve_for.selectedOptions[0].disabled) controls.solve_for.value = "reads";
  for (const field of form.querySelectorAll(".field")) {
    const { name } = field.querySelector("[name]");
    field.hidden = !appliesToStudy(field) || inactiveOptions.has(name)
      || (name === "budget" && controls.solve_for.value !== "budget") || (name === "preset" && isPilotInUse());
  }
  const hasPilot = Boolean(controls.pilot_fit.value);
  getElement("remove-pilot").hidden = !hasPilot && !linkedPilotId;
  getElement("pilot-status").hidden = !hasPilot;
  getElement("pilot-status").replaceChildren("Pilot: ", createElement("strong", {}, controls.pilot_name.value || "from this link"),
    isPilotInUse() ? "" : ". It is of another assay, so this study does not use it.");
}

/** Replace the values of the fields `names`, and of their other parameterizations, by the solution. */
function markSolved(names) {
  const solved = names.flatMap((name) => Object.keys(PARAMETERIZATIONS.find((pair) => name in pair) ?? { [name]: "" }));
  for (const control of form.querySelectorAll(".field input")) {
    const isSolved = solved.includes(control.name);
    if (isSolved && !hiddenValues.has(control.name)) {
      hiddenValues.set(control.name, control.value);
      control.value = "";
    } else if (!isSolved && hiddenValues.has(control.name)) {
      control.value = hiddenValues.get(control.name);
      hiddenValues.delete(control.name);
    }
    control.classList.toggle("solved", control.disabled = isSolved);
  }
}

/** Return the visible fields that differ from their defaults. A solved one keeps what was typed, such as the direction of an effect. */
function collectFields() {
  const fields = [...form.querySelectorAll(".field:not([hidden])")].map((field) => [field.querySelector("[name]").name, field.dataset.default]);
  const entries = [["study", studyInputs[0].value], ...fields].filter(([name, defaultValue]) => !["", defaultValue].includes(getValue(name)));
  return Object.fromEntries(entries.map(([name]) => [name, getValue(name)]));
}

function saveState() {
  const pilot = { pilot: linkedPilotId, pilot_name: controls.pilot_name.value, pilot_fit: controls.pilot_fit.value };
  const query = new URLSearchParams([...Object.entries(collectFields()), ...Object.entries(pilot).filter(([, value]) => value)]);
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
}

/** Show `problems` where the answer is, each with a link to its control. With none, the answer is current. */
function showProblems(problems) {
  getElement("problems").replaceChildren(...problems.map(({ control, label, message }) => {
    if (!control) return createElement("p", {}, message);
    const link = createElement("button", { type: "button", className: "link", onclick: () => control.focus() }, label);
    return createElement("p", {}, link, `: ${message}`);
  }));
  for (const id of ["verdict", "supporting-results"]) getElement(id).inert = problems.length > 0;
  getElement("supporting-results").hidden = problems.length > 0 && !getElement("details").hasChildNodes();
  getElement("verdict").ariaBusy = "false";
  getElement("echo").textContent = problems[0]?.message ?? response.answer.sentence;
}

function showRequestError(error) {
  if (error.errors?.some(({ field }) => controls.namedItem(field)?.disabled)) markSolved([]);
  showErrors(form, error);
  const problems = [...form.querySelectorAll("[aria-invalid]")].map((control) => (
    { control, label: control.labels[0].firstChild.textContent.trim(), message: getField(control.name).querySelector(".field-error").textContent }));
  const message = form.querySelector("[data-errors]").textContent;
  showProblems(message ? [{ message }, ...problems] : problems);
}

async function loadLinkedPilot(signal) {
  try {
    setPilot(await fetchPilot(linkedPilotId, signal));
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    throw new RequestError(`The pilot of this link cannot be used. ${error.message} Choose another pilot, or remove it to use a preset.`);
  }
}

const updateAnswer = keepLatest(async (signal) => {
  response = undefined;
  try {
    if (linkedPilotId) await loadLinkedPilot(signal);
    const body = await postJson("/design/answer", { ...collectFields(), pilot_fit: isPilotInUse() ? controls.pilot_fit.value : "" }, signal);
    if (body.errors) throw new RequestError("", body.errors);
    response = body;
  } catch (error) {
    return showRequestError(error);
  }
  const { answer, html, figures } = response;
  clearErrors(form);
  markSolved(response.solved_options);
  getElement("verdict").innerHTML = html.verdict;
  getElement("verdict").classList.toggle("unreachable", !answer.reachable && answer.solve_for !== "power");
  getElement("details").innerHTML = html.details;
  getElement("source").textContent = answer.source;
  showProblems([]);
  for (const control of form.querySelectorAll(".field input")) {
    const isUnsolved = control.disabled && !answer.reachable && answer.solve_for !== "budget";
    control.placeholder = isUnsolved ? "none" : answer[control.name] ? +answer[control.name].toPrecision(4) : getField(control.name).dataset.default;
  }
  await drawFigures(getElement("figures"), figures);
});

let debounceTimer;

function handleChange() {
  clearTimeout(debounceTimer);
  getElement("verdict").ariaBusy = "true";
  updateFields();
  resetSimulation();
  saveState();
  return updateAnswer();
}

function setPilot(pilot) {
  linkedPilotId = undefined;
  controls.pilot_fit.value = pilot ? JSON.stringify(pilot.fit) : "";
  controls.pilot_name.value = pilot?.name ?? "";
  if (pilot && !isPilotInUse()) studyInputs.find(({ dataset }) => dataset.pilotAssay === pilot.fit.assay).checked = true;
  updateFields();
  resetSimulation();
  saveState();
}

function activateOption(name) {
  for (const other of Object.keys(PARAMETERIZATIONS.find((pair) => name in pair) ?? {})) inactiveOptions.add(other);
  inactiveOptions.delete(name);
}

async function switchParameterization(name, other) {
  const isGiven = getValue(name) !== "";
  // The answer converts the value, so it must be the answer to what is typed now.
  if (isGiven && !response) await handleChange();
  if (isGiven && !response) return controls[name].focus();
  const value = response?.answer[other];
  if (controls[other].type === "text") setValue(other, isGiven && value !== null ? +value.toPrecision(6) : "");
  activateOption(other);
  handleChange();
  controls[other].focus();
}

function applyAdvice(options) {
  for (const [name, value] of Object.entries(options).filter(([, value]) => value !== null)) {
    activateOption(name);
    setValue(name, value);
    getField(name).closest("details")?.setAttribute("open", "");
  }
  handleChange();
}

/** Fill the form from the URL, and name the parameters that it cannot take. */
function restoreState(query) {
  linkedPilotId = query.get("pilot");
  for (const [name, value] of query) {
    const control = controls.namedItem(name);
    if (control && (!control.options || [...control.options].some((option) => option.value === value))) control.value = value;
  }
  for (const [primary, alternative] of PARAMETERIZATIONS.map(Object.keys)) activateOption(query.has(alternative) ? alternative : primary);
  updateFields();
  const isUsed = (name, value) => controls.namedItem(name)?.value === value && !controls[name].closest?.(".field")?.hidden;
  const unused = [...query].filter(([name, value]) => !["pilot", "check"].includes(name) && !isUsed(name, value));
  if (unused.length) getElement("link-warning").textContent = `These parts of the link do not apply, and were left out: ${unused.map((pair) => pair.join("=")).join(", ")}.`;
}

for (const linkTexts of PARAMETERIZATIONS) {
  const names = Object.keys(linkTexts);
  for (const [name, other] of [names, names.toReversed()]) {
    const onclick = () => switchParameterization(name, other);
    getField(name).querySelector(".help").append(" ", createElement("button", { type: "button", className: "link", onclick }, linkTexts[other]));
  }
}
document.addEventListener("input", ({ target }) => {
  if (target.form !== form) return;
  getElement("verdict").ariaBusy = "true";
  updateAnswer.abort();
  response = undefined;
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(handleChange, target.type === "text" ? 40 : 0);
});
form.addEventListener("submit", (event) => event.preventDefault());
getElement("verdict").addEventListener("click", ({ target }) => {
  if (target.dataset.advice && response) applyAdvice(JSON.parse(target.dataset.advice));
});

const query = new URLSearchParams(location.search);
restoreState(query);
initializePilotDialog(() => getStudyInput().dataset.pilotAnalysis, (pilot) => {
  setPilot(pilot);
  handleChange();
});
initializeSimulation(query.get("check"), controls.study, async () => {
  if (!response) await handleChange();
  return response?.roc_options;
});
updateAnswer();
