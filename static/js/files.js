// The selected files and the role of each: "counts", one of the analysis's file roles, or the name of a file option.
import { createElement, getElement } from "./dom.js";

// These give only the initial role, which the list shows and the user can change.
const AUXILIARY_PATTERNS = {
  sample_sheet: /sample.?sheet|^samples\.(?!vcf|bcf)|coldata/i, sample_map: /\.cond$|sample.?map/i, variant_map: /(^|[^a-z]|variant)map\b|attributes/i, regions: /(regions|peaks|genes)\.bed/i,
};
const CONTROL_PATTERN = /control|ctrl|mock|vehicle|dmso|untreated/i;

const list = getElement("file-list");
let entries = [];
let countRoles = [];  // the roles of count files, in upload order

/** Return `files` with distinct names, by which the sample sheet and the methods command refer to them. */
function renameDuplicates(files) {
  const usedNames = new Set(files.map(({ name }) => name));
  return files.map((file, index) => {
    if (files.findIndex(({ name }) => name === file.name) === index) return file;
    let name = file.name;
    for (let number = 2; usedNames.has(name); number++) name = file.name.replace(/(\.[a-z]\w*)*$/i, (suffix) => ` (${number})${suffix}`);
    usedNames.add(name);
    return new File([file], name, { lastModified: file.lastModified });
  });
}

export const getFiles = () => entries.map(({ file }) => file);

export function setFiles(files) {
  countRoles = ["control", "counts"];
  const patterns = Object.entries({ ...AUXILIARY_PATTERNS, control: CONTROL_PATTERN });
  entries = renameDuplicates(files).map((file) => ({ file, role: patterns.find(([, pattern]) => pattern.test(file.name))?.[0] ?? "counts" }));
  if (!getCountFiles().length) for (const entry of entries) entry.role = "counts";
}

const getCountEntries = () => countRoles.flatMap((role) => entries.filter((entry) => entry.role === role));

export const getCountFiles = () => getCountEntries().map(({ file }) => file);

/** Return a map from the name of a file option to its file. */
export function getAuxiliaryFiles() {
  return new Map(entries.filter(({ role }) => !countRoles.includes(role)).map(({ role, file }) => [role, file]));
}

/** Restrict the roles to those of `analysis`, and show a select for each file. */
export function renderFileList(analysis) {
  const singleFileRoles = analysis.fileRoles.slice(0, -1);  // the last role takes all remaining count files
  const labels = new Map([
    ["counts", "Counts"],
    ...singleFileRoles.map((role) => [role, `Counts of the ${role}`]),
    ...analysis.fileInputs.map((input) => [input.name, input.labels[0].textContent]),
  ]);
  countRoles = [...singleFileRoles, "counts"];
  for (const entry of entries) if (!labels.has(entry.role)) entry.role = "counts";
  getCountEntries().forEach((entry, index) => { entry.role = singleFileRoles[index] ?? "counts"; });

  list.hidden = entries.length < 2;
  list.replaceChildren(...entries.map((entry, index) => {
    const choices = [...labels].map(([role, label]) => new Option(label, role, false, role === entry.role));
    const select = createElement("select", { id: `file-${index}` }, ...choices);
    select.addEventListener("change", () => {
      for (const other of entries) if (other.role === select.value) other.role = "counts";
      entry.role = select.value;
    });
    const { name, size, lastModified } = entry.file;
    const details = createElement("p", { className: "help" }, `${size.toLocaleString("en")} bytes, saved ${new Date(lastModified).toLocaleString()}`);
    return createElement("div", { className: "field" }, createElement("label", { htmlFor: select.id }, name), select, details);
  }));
}
