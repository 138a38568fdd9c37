// Behaviour that any page enables with a data attribute.
import { createSubmissionGuard, openPage, RequestError, sendRequest } from "./api.js";
import { createElement, formatTimes } from "./dom.js";
import { bindMethodOptions, showErrors } from "./forms.js";

const DOUBLE_CLICK_MS = 700;
const SINGLE_CLICK_BUTTONS = ".button.primary, [data-start], [data-cancel], [data-single-click]";

const guardSubmission = createSubmissionGuard();
const pageError = document.getElementById("page-error");

// Show request errors that no form handles.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof RequestError)) return;
  event.preventDefault();
  pageError.textContent = event.reason.message;
  if (event.reason.status === 401) {
    const href = `/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`;
    pageError.append(createElement("a", { href }, "Sign in"));
  }
  pageError.scrollIntoView({ block: "nearest" });
});

/** Mark `button` as busy during `operation`. No page refreshes itself while one is. */
async function runWhileBusy(button, operation) {
  button.ariaDisabled = button.ariaBusy = "true";
  try {
    await operation();
  } finally {
    button.ariaDisabled = button.ariaBusy = null;
  }
}

function startJob(button, url, body) {
  return guardSubmission((headers) => runWhileBusy(button, async () => {
    const { id } = await sendRequest(url, { method: "POST", body, headers });
    await openPage(`/jobs/${id}`);
  }));
}

/** Open the dialog `id` for the job `name`. Resolves to the dialog's form if the user confirms. */
function confirmInDialog(id, name) {
  const dialog = document.getElementById(id);
  for (const slot of dialog.querySelectorAll("[data-slot]")) slot[slot.matches("input") ? "value" : "textContent"] = name;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => { dialog.onclose = () => resolve(dialog.returnValue && dialog.querySelector("form")); });
}

const actions = {
  start: (button, url) => startJob(button, url),
  open: (button, id) => document.getElementById(id).showModal(),
  close: (button) => button.closest("dialog").close(),
  cancel: (button, id) => button.ariaBusy || runWhileBusy(button, async () => {
    // Rerun takes this button's position, so it must not appear before the second click of a double click.
    const delay = new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS));
    await sendRequest(`/api/v1/jobs/${id}/cancel`, { method: "POST" }).catch((error) => {
      if (error.status !== 409) throw error;  // 409: the job has just ended, as the reload shows
    });
    await delay;
    location.reload();
  }),
  async rename(button, id) {
    const form = await confirmInDialog("rename", button.dataset.name);
    if (!form) return;
    const body = JSON.stringify({ name: form.elements.name.value });
    await sendRequest(`/api/v1/jobs/${id}`, { method: "PATCH", headers: { "Content-Type": "application/json" }, body });
    location.reload();
  },
  async delete(button, id) {
    if (!await confirmInDialog("delete", button.dataset.name)) return;
    await runWhileBusy(button, async () => {
      await sendRequest(`/api/v1/jobs/${id}`, { method: "DELETE" });
      const listUrl = [location.href, document.referrer].find((url) => url.split("?")[0] === `${location.origin}/jobs`);
      await openPage(listUrl ?? "/jobs");
    });
  },
};

// Drop the second click of a double click, before any other listener or a form sees it.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest(SINGLE_CLICK_BUTTONS)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.firstElementChild.contains(target);
  const button = target.closest("button");
  const action = Object.keys(actions).find((name) => button && name in button.dataset);
  if (action) actions[action](button, button.dataset[action]);
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key !== "Escape" || !menu) return;
  menu.open = false;
  menu.firstElementChild.focus();
});

for (const form of document.querySelectorAll("form[data-starts-job]")) {
  bindMethodOptions(form);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    startJob(event.submitter, form.getAttribute("action"), new FormData(form)).catch((error) => showErrors(form, error)?.focus());
  });
}

formatTimes(document);
