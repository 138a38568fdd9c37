// Keeps every row of the job list current while any of its jobs is unfinished.
import { sendRequest } from "./api.js";
import { formatTimes, getElement } from "./dom.js";

const POLL_INTERVAL_MS = 1000;

async function refreshRows() {
  const page = new DOMParser().parseFromString(await sendRequest(location.href), "text/html");
  if (document.querySelector("dialog[open], button[aria-busy]")) return;
  formatTimes(page);
  const list = getElement("job-list"), newList = page.getElementById("job-list");
  const listRowIds = (root) => [...root.querySelectorAll("li")].map(({ id }) => id).join();
  // Only what changed is replaced, which preserves the focus and the selection elsewhere.
  const selector = listRowIds(list) === listRowIds(newList) ? "li > div, #worker-notice" : ":scope > *";
  const newParts = newList.querySelectorAll(selector);
  list.querySelectorAll(selector).forEach((part, index) => part.isEqualNode(newParts[index]) || part.replaceWith(newParts[index]));
}

while (document.querySelector("[data-cancel]")) {
  await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  if (document.hidden) continue;
  await refreshRows().catch((error) => {
    if (!error.isTransient) throw error;
  });
}
