// Menus for the options that name columns. They edit those options' text fields, which hold the state.
import { createElement, getElement } from "./dom.js";

const LIST_OPTIONS = ["ref_column", "alt_column"];
const MAX_COLUMNS = 300;

const container = getElement("column-choices");
let columnsByFile = new Map();

// A comma would split a name in a list, and the glob character ? matches it.
const toListItem = (name) => name.replaceAll(",", "?");

export function resetColumnChoices() {
  columnsByFile = new Map();
}

/** Add the columns of the file that `inspection` previews to those that the menus offer. */
export function addColumns({ name, columns }) {
  columnsByFile.set(name, columns.slice(0, MAX_COLUMNS));
}

function buildMenu(control, names, detected, onChange) {
  const choices = [...new Set([...names, control.value].filter(Boolean))].map((name) => new Option(name, name));
  const automatic = new Option(detected.length && !control.value ? `${detected[0]} (detected)` : "Detect", "");
  const select = createElement("select", { id: `choose-${control.name}` }, automatic, ...choices);
  select.value = control.value;
  select.addEventListener("change", () => onChange(control, select.value));
  const label = createElement("label", { htmlFor: select.id }, control.labels[0].textContent);
  return createElement("div", { className: "field" }, label, select);
}

function buildCheckboxes(control, names, detected, onChange) {
  const given = control.value.split(",").map((item) => item.trim()).filter(Boolean);
  const checkboxes = names.map((name, index) => createElement("input", {
    type: "checkbox", id: `choose-${control.name}-${index}`, value: toListItem(name), checked: given.includes(toListItem(name)) || detected.includes(name),
  }));
  const labels = checkboxes.map((checkbox, index) => createElement("label", {}, checkbox, ` ${names[index]}`));
  const legend = createElement("legend", {}, `${control.labels[0].textContent}s`);
  const onchange = () => onChange(control, checkboxes.filter(({ checked }) => checked).map(({ value }) => value).join(", "));
  return createElement("fieldset", { className: "checkboxes column-list", onchange }, legend, ...labels);
}

/** Show a menu for each of `controls` that names columns. `onChange` receives a control and its new value. */
export function renderColumnChoices(controls, onChange) {
  const columns = [...columnsByFile.values()].flat();
  const names = [...new Set(columns.map(({ name }) => name))];
  const focusedId = container.contains(document.activeElement) && document.activeElement.id;
  const columnControls = [...controls].filter(({ name }) => name.endsWith("_column"));
  container.replaceChildren(...columnControls.toSorted((a, b) => LIST_OPTIONS.includes(b.name) - LIST_OPTIONS.includes(a.name)).map((control) => {
    const detected = columns.filter(({ options }) => options.includes(control.name)).map(({ name }) => name);
    return (LIST_OPTIONS.includes(control.name) ? buildCheckboxes : buildMenu)(control, names, detected, onChange);
  }));
  if (focusedId) getElement(focusedId)?.focus();
}
