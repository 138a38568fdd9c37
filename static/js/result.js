// The result page: figures, paged tables, and the drawer of row details.
import { keepLatest, sendRequest } from "./api.js";
import { drawFigures, drawSections } from "./plots.js";

const jobId = document.querySelector("[data-job]").dataset.job;
const drawer = document.getElementById("variant");

const openRowDetail = keepLatest(async (signal, row) => {
  if (!drawer) return;
  const body = drawer.querySelector("[data-body]");
  const html = await sendRequest(`/jobs/${jobId}/variants/${row}`, { signal });
  body.querySelectorAll(".plot").forEach((plot) => window.Plotly?.purge(plot));
  body.innerHTML = html;
  drawer.showModal();
  drawer.scrollTop = 0;
  await drawFigures(body.querySelector(".figures"), JSON.parse(body.querySelector("script").textContent));
});
drawer?.addEventListener("click", ({ target, offsetX }) => target === drawer && offsetX < 0 && drawer.close());

const STATE_FIELDS = ["search", "show", "all_columns", "sort", "descending", "offset"];

/** Return the URL parameter of a table's field. Those of an additional table start with its name. */
const getParameterName = (form, field) => [form.elements.table.value, field].filter(Boolean).join(".");

function restoreState(form) {
  const query = new URLSearchParams(location.search);
  for (const control of STATE_FIELDS.map((field) => form.elements[field]).filter(Boolean)) {
    const value = query.get(getParameterName(form, control.name)) ?? "";
    if (control.type === "checkbox") control.checked = value === "true";
    else control.value = value;
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
}

function saveState(form, query) {
  const url = new URL(location);
  for (const field of STATE_FIELDS) {
    if (query.has(field)) url.searchParams.set(getParameterName(form, field), query.get(field));
    else url.searchParams.delete(getParameterName(form, field));
  }
  history.replaceState(null, "", url);
}

function initializeTable(form) {
  const page = form.querySelector("[data-page]");
  const loadPage = keepLatest(async (signal, offset = "") => {
    form.elements.offset.value = Number(offset) || "";
    const query = new URLSearchParams([...new FormData(form)].filter(([name, value]) => value !== "" && !(name === "show" && value === "all")));
    saveState(form, query);
    const html = await sendRequest(`/jobs/${jobId}/table?${query}`, { signal });
    const isGlossaryOpen = page.querySelector(".glossary")?.open;
    const focusedKey = page.contains(document.activeElement) && document.activeElement.dataset.key;
    const scrollLeft = page.querySelector(".scroller")?.scrollLeft;
    page.innerHTML = html;
    page.querySelector(".glossary")?.toggleAttribute("open", Boolean(isGlossaryOpen));
    page.querySelector(".scroller")?.scrollTo({ left: scrollLeft });
    [...page.querySelectorAll("[data-key]")].find((button) => button.dataset.key === focusedKey)?.focus({ preventScroll: true });
    form.querySelector("[role=status]").textContent = page.firstElementChild.dataset.status;
  });

  let debounceTimer;
  form.addEventListener("input", () => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(() => loadPage(), 50);
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  page.addEventListener("click", ({ target }) => {
    const { sort, descending, offset, row } = target.closest("[data-key], [data-row]")?.dataset ?? {};
    if (sort !== undefined) {
      form.elements.sort.value = sort;
      form.elements.descending.value = descending;
      loadPage();
    } else if (offset) loadPage(offset);
    else if (row && getSelection().isCollapsed) openRowDetail(row);
  });
  restoreState(form);
  loadPage(form.elements.offset.value);
}

document.querySelectorAll("form.rows").forEach(initializeTable);
sendRequest(`/api/v1/jobs/${jobId}/figures`).then((figures) => drawSections(figures, openRowDetail), (error) => {
  drawSections([]);
  throw error;
});
