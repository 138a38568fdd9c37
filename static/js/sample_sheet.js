// The editable sample sheet. It shows what the server inferred until it is edited, and is then sent as a file.
import { createElement, getElement } from "./dom.js";

const FILE_NAME = "sample_sheet.tsv";
const SOURCE_COLUMNS = ["sample", "file", "sheet"];  // they identify a row, and are not editable
const DEFAULT_COLUMNS = { reporter: ["material", "condition", "replicate"], sites: ["individual", "condition", "replicate"] };
const MAX_ROWS = 2000;

const section = getElement("sample-sheet");
const table = section.querySelector("table");
let rows = [];
let excludedRows = new Set();
let addedColumns = [];
let inputType;
let isEdited = false;

const listValues = (column) => [...new Set(rows.map((row) => row[column]).filter(Boolean))];
const listColumns = () => [...new Set([...SOURCE_COLUMNS, ...DEFAULT_COLUMNS[inputType], ...Object.keys(rows[0]), ...addedColumns])];
const quoteCell = (text) => (/[\t\r\n"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

function buildFile() {
  const includedRows = rows.filter((row) => !excludedRows.has(row));
  const columns = listColumns().filter((column) => column === "sample" || includedRows.some((row) => row[column]));
  const lines = [columns, ...includedRows.map((row) => columns.map((column) => row[column] ?? ""))];
  return new File([lines.map((cells) => `${cells.map(quoteCell).join("\t")}\n`).join("")], FILE_NAME, { type: "text/tab-separated-values" });
}

/** Return the sheet as a file, or undefined while it is unedited. */
export const getEditedSheet = () => (isEdited ? buildFile() : undefined);

export function resetSampleSheet() {
  [rows, excludedRows, addedColumns, isEdited] = [[], new Set(), [], false];
}

function buildControl(row, column, label) {
  const control = column === "material"
    ? createElement("select", {}, new Option("", ""), new Option("DNA", "dna"), new Option("RNA", "rna"))
    : createElement("input", { type: "text", spellcheck: false });
  control.dataset.column = column;
  return Object.assign(control, { value: row[column] ?? "", ariaLabel: `${column} of ${label}`, disabled: excludedRows.has(row) });
}

function renderTable() {
  const isShown = (column) => DEFAULT_COLUMNS[inputType].includes(column) || addedColumns.includes(column)
    || listValues(column).length > (SOURCE_COLUMNS.includes(column) ? 1 : 0);
  const [, ...allColumns] = listColumns();
  const columns = allColumns.filter(isShown);
  const headers = ["use", "sample", ...columns].map((name) => createElement("th", { scope: "col" }, name));
  const sourceColumns = columns.filter((column) => SOURCE_COLUMNS.includes(column));
  const bodyRows = rows.slice(0, MAX_ROWS).map((row) => {
    const label = [row.sample, ...sourceColumns.map((column) => row[column])].join(" in ");
    const checkbox = createElement("input", { type: "checkbox", checked: !excludedRows.has(row), ariaLabel: `Use ${label}` });
    const cells = columns.map((column) => createElement("td", {}, sourceColumns.includes(column) ? row[column] ?? "" : buildControl(row, column, label)));
    return createElement("tr", {}, createElement("td", {}, checkbox), createElement("th", { scope: "row" }, row.sample), ...cells);
  });
  table.replaceChildren(createElement("thead", {}, createElement("tr", {}, ...headers)), createElement("tbody", {}, ...bodyRows));
}

/** Show the sheet of `inspection`, unless the user has edited it. `type` is the analysis's input type. */
export function showSampleSheet(inspection, type) {
  const isCurrent = isEdited && type === inputType;  // rebuilding would take the focus, and text being typed
  if (!isEdited) rows = inspection.sample_sheet;
  inputType = type;
  section.hidden = !type || !rows.length;
  if (section.hidden) return;
  if (!isCurrent && !(section.contains(document.activeElement) && document.activeElement.dataset.column)) renderTable();
  getElement("accept-sheet").hidden = isEdited || inspection.understood;
  getElement("reset-sheet").hidden = !isEdited;
  getElement("sheets-as-conditions").hidden = listValues("sheet").length < 2 || listValues("condition").length > 0;
}

/** Write `lines` of tab-separated cells into the table, from `control` down and to the right. */
function pasteCells(control, lines) {
  const { cellIndex, parentElement: { sectionRowIndex } } = control.closest("td");
  lines.forEach((line, rowOffset) => line.split("\t").forEach((text, columnOffset) => {
    const target = table.tBodies[0].rows[sectionRowIndex + rowOffset]?.cells[cellIndex + columnOffset]?.querySelector("[data-column]");
    if (!target) return;
    target.value = target.options ? text.trim().toLowerCase() : text;
    storeValue(target);
  }));
}

function storeValue(control) {
  const tableRow = control.closest("tr");
  const row = rows[tableRow.sectionRowIndex];
  isEdited = true;
  if (control.type !== "checkbox") row[control.dataset.column] = control.value.trim();
  else {
    excludedRows[control.checked ? "delete" : "add"](row);
    for (const other of tableRow.querySelectorAll("[data-column]")) other.disabled = !control.checked;
  }
}

/** `onChange` is called when the sheet should be checked again, with true if it may now describe another analysis. */
export function initializeSampleSheet(onChange) {
  const handleClick = (id, handler) => getElement(id).addEventListener("click", handler);
  table.addEventListener("input", ({ target }) => storeValue(target));
  table.addEventListener("change", () => onChange());
  table.addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text").replace(/\r?\n$/, "");
    if (!/[\t\n]/.test(text) || !event.target.dataset.column) return;
    event.preventDefault();
    pasteCells(event.target, text.split(/\r?\n/));
    onChange();
  });
  handleClick("accept-sheet", () => {
    isEdited = true;
    onChange();
  });
  handleClick("reset-sheet", () => {
    resetSampleSheet();
    onChange();
  });
  handleClick("sheets-as-conditions", () => {
    for (const row of rows) row.condition = row.sheet;
    isEdited = true;
    renderTable();
    onChange(true);
  });
  handleClick("download-sheet", () => {
    const href = URL.createObjectURL(buildFile());
    createElement("a", { href, download: FILE_NAME }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  const addColumn = () => {
    const name = getElement("new-column").value.trim();
    if (!name) return getElement("new-column").focus();
    if (!SOURCE_COLUMNS.includes(name)) addedColumns.push(name);
    getElement("new-column").value = "";
    renderTable();
    table.querySelector(`[data-column="${CSS.escape(name)}"]`)?.focus();
  };
  handleClick("add-column", addColumn);
  getElement("new-column").addEventListener("keydown", ({ key }) => key === "Enter" && addColumn());
}
