// "Check by simulation": a roc job for the design in the form, displayed until that design changes.
import { RequestError, pollJob, keepLatest, postJson, sendRequest, showProgress } from "./api.js";
import { clearErrors, showErrors } from "./forms.js";
import { drawFigures } from "./plots.js";

const form = document.getElementById("check");
const progress = form.querySelector("[data-progress]");
const results = document.getElementById("simulated");
const startButton = form.querySelector(".primary");
let studyControl;
let runningJobId;

function showRunning(isRunning) {
  progress.hidden = !isRunning;
  startButton.ariaDisabled = isRunning || null;
}

function cancelJob(id) {
  // The job may have finished or been deleted meanwhile, which leaves nothing to cancel.
  sendRequest(`/api/v1/jobs/${encodeURIComponent(id)}/cancel`, { method: "POST" }).catch(() => {});
}

function setLinkedJob(id) {
  const url = new URL(location);
  if (id) url.searchParams.set("check", id);
  else url.searchParams.delete("check");
  history.replaceState(null, "", url);
}

const runSimulation = keepLatest(async (signal, getJobId) => {
  clearErrors(form);
  results.hidden = true;
  showProgress(progress, "Starting");
  showRunning(true);
  try {
    // The submission is not aborted, since only its response names the job to cancel.
    const id = await getJobId();
    if (signal.aborted) return id && cancelJob(id);
    if (!id) return showRunning(false);
    setLinkedJob(runningJobId = id);
    const job = await pollJob(encodeURIComponent(id), (stage, fraction) => showProgress(progress, stage, fraction), signal);
    runningJobId = undefined;
    if (job.state !== "succeeded") throw new RequestError(job.error ?? "The simulation was cancelled. Start it again to see its result.");
    const [table, figures] = await Promise.all([
      sendRequest(`/jobs/${job.id}/power`, { signal }), sendRequest(`/api/v1/jobs/${job.id}/figures`, { signal }),
    ]);
    results.querySelector("[data-body]").innerHTML = table;
    showRunning(false);
    results.hidden = false;
    await drawFigures(results.querySelector(".figures"), figures);
  } catch (error) {
    showErrors(form, error);
    runningJobId = undefined;
    showRunning(false);
  }
});

/** Hide the check, and stop its job if that is unfinished. */
export function resetSimulation() {
  runSimulation.abort();
  if (runningJobId) cancelJob(runningJobId);
  runningJobId = undefined;
  clearErrors(form);
  showRunning(false);
  results.hidden = true;
  for (const fieldset of form.querySelectorAll("fieldset")) fieldset.hidden = fieldset.disabled = fieldset.dataset.study !== studyControl.value;
}

/** `linkedJobId` comes from the URL, and `getRocOptions` resolves to the options of the current design, if it is valid. */
export function initializeSimulation(linkedJobId, control, getRocOptions) {
  studyControl = control;
  resetSimulation();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (startButton.ariaDisabled) return;
    runSimulation(async () => {
      const options = await getRocOptions();
      const methods = new FormData(form).getAll("methods");
      if (!methods.length) throw new RequestError("Choose at least one method.");
      return options && (await postJson("/api/v1/jobs/roc", { ...options, methods, name: "Check of a design" })).id;
    });
  });
  document.getElementById("cancel-check").addEventListener("click", () => {
    resetSimulation();
    setLinkedJob(null);
    startButton.focus();
  });
  if (linkedJobId) runSimulation(() => linkedJobId);
}
