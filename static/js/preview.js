// Renders the response of POST /inspect. It contains the user's text, so nothing is inserted as HTML.
import { createElement } from "./dom.js";

const MAX_COLUMNS = 300;

/** Convert the backticks around option names in `text` to code elements. */
const renderInlineCode = (text) => text.split("`").map((segment, index) => (index % 2 ? createElement("code", {}, segment) : segment));
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Return the elements that summarize `inspection`, or that show its error with `advice`. */
export function buildSummary(inspection, noun, advice) {
  if (!inspection.understood) {
    return [
      createElement("div", { className: "notice problem" }, createElement("p", {}, ...renderInlineCode(inspection.problem))),
      createElement("p", { className: "muted small" }, advice),
    ];
  }
  const countReplicates = (material) => inspection.replicates.filter((replicate) => replicate.material === material).length;
  const contents = [
    formatCount(inspection.rows, noun),
    ...["DNA", "RNA"].filter(countReplicates).map((material) => formatCount(countReplicates(material), `${material} replicate`)),
    inspection.barcodes && formatCount(inspection.barcodes, "barcode"),
    inspection.samples.length > 1 && formatCount(inspection.samples.length, "sample"),
    inspection.conditions.length && `conditions ${inspection.conditions.join(" and ")}`,
  ];
  const notes = [
    ...inspection.notes,
    ...Object.entries(inspection.dropped).map(([reason, count]) => `Dropped: ${count.toLocaleString("en")} ${reason}.`),
    ...Object.entries(inspection.statuses).filter(([status]) => status !== "ok")
      .map(([status, count]) => `${formatCount(count, "row")} will not be tested: ${status.replaceAll("_", " ")}.`),
  ].map((note) => createElement("li", {}, ...renderInlineCode(note)));
  return [
    createElement("p", { className: "headline" }, contents.filter(Boolean).join(", ")),
    createElement("p", { className: "muted" }, `Read as “${inspection.layout}”.`),
    ...notes.length ? [createElement("ul", { className: "notice remarks" }, ...notes)] : [],
  ];
}

/** Return the first rows of the file, with each column's role under its name. */
export function buildFileTable({ columns, first_rows: rows }) {
  const buildHeader = ({ name, role }) => createElement("div", {}, name, createElement("div", { className: "role" }, role === "carried" ? "passed through" : role ?? ""));
  return buildTable(columns.map(buildHeader), rows);
}

export function buildTable(headers, rows) {
  const buildRow = (tag, cells) => createElement("tr", {}, ...cells.slice(0, MAX_COLUMNS).map((cell) => createElement(tag, {}, cell ?? "")));
  const body = createElement("tbody", {}, ...rows.slice(0, 5).map((row) => buildRow("td", row)));
  return createElement("table", {}, createElement("thead", {}, buildRow("th", headers)), body);
}
