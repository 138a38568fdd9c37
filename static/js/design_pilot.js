// Selection of the calculator's pilot. An upload becomes an ordinary job, whose result is then the pilot.
import { RequestError, describeInputs, keepLatest, pollJob, sendRequest, showProgress, uploadForm } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { clearErrors, showErrors } from "./forms.js";

const PAGE_SIZE = 20;

const dialog = getElement("pilot");
const form = dialog.querySelector("form");
const progress = form.querySelector("[data-progress]");
const jobList = getElement("pilot-jobs");

/** Return the `name` of a job, and its `fit` as a pilot. */
export async function fetchPilot(jobId, signal) {
  const url = `/api/v1/jobs/${encodeURIComponent(jobId)}`;
  const { name } = await sendRequest(url, { signal });
  return { name, fit: await sendRequest(`${url}/pilot`, { signal }) };
}

/**
 * `getAnalysisName` returns the analysis whose results are pilots for the selected study.
 * `onPilot` receives the result of `fetchPilot`, or null when the pilot is removed.
 */
export function initializePilotDialog(getAnalysisName, onPilot) {
  async function runAnalysis(file, signal) {
    const body = new FormData();
    body.append("counts", file);
    progress.hidden = false;
    const onProgress = (fraction) => showProgress(progress, "Uploading", fraction);
    const { id } = await uploadForm(`/api/v1/jobs/${getAnalysisName()}`, body, { onProgress, signal });
    const job = await pollJob(id, (stage, fraction) => showProgress(progress, stage, fraction), signal);
    if (job.state !== "succeeded") throw new RequestError(`${job.error ?? "The job was cancelled."} You can also analyse the file under Analyse, and then use its result as a pilot.`);
    return id;
  }

  const loadPilot = keepLatest(async (signal, getJobId) => {
    clearErrors(form);
    try {
      onPilot(await fetchPilot(await getJobId(signal), signal));
      dialog.close();
    } catch (error) {
      showErrors(form, error);
    } finally {
      progress.hidden = true;
    }
  });

  function buildChoice(job) {
    const description = `${new Date(job.created_at).toLocaleDateString()} · ${describeInputs(job)}`;
    const labels = [createElement("strong", {}, job.name), createElement("span", { className: "muted small" }, description)];
    return createElement("li", {}, createElement("button", { type: "button", onclick: () => loadPilot(() => job.id) }, ...labels));
  }

  const listJobs = keepLatest(async (signal, offset) => {
    const query = new URLSearchParams({ state: "succeeded", kind: getAnalysisName(), search: getElement("pilot-search").value, limit: PAGE_SIZE, offset });
    try {
      const { jobs, total } = await sendRequest(`/api/v1/jobs?${query}`, { signal });
      jobList.replaceChildren(...[...jobList.children].slice(0, offset), ...jobs.map(buildChoice));
      getElement("pilot-count").textContent = total ? `${jobList.children.length} of ${total}` : "No finished job matches.";
      getElement("more-pilots").hidden = jobList.children.length >= total;
    } catch (error) {
      showErrors(form, error);
    }
  });

  getElement("choose-pilot").addEventListener("click", () => {
    form.reset();
    clearErrors(form);
    jobList.replaceChildren();
    dialog.showModal();
    listJobs(0);
  });
  getElement("remove-pilot").addEventListener("click", () => {
    onPilot(null);
    getElement("choose-pilot").focus();
  });
  getElement("pilot-search").addEventListener("input", () => listJobs(0));
  getElement("more-pilots").addEventListener("click", () => listJobs(jobList.children.length));
  getElement("pilot-file").addEventListener("change", ({ target: { files: [file] } }) => file && loadPilot((signal) => runAnalysis(file, signal)));
  form.addEventListener("submit", (event) => event.preventDefault());
  dialog.addEventListener("close", loadPilot.abort);
}
