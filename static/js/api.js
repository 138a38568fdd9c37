// The HTTP client. Every failure becomes a RequestError, whose message can be shown to the user.

export class RequestError extends Error {
  constructor(message, errors = [], status = 0) {
    super(message);
    this.errors = errors;  // [{field, message}]
    this.status = status;  // 0 without a response
    this.isTransient = status > 500;  // a retry may succeed
  }
}

const NETWORK_ERROR_MESSAGE = "The server cannot be reached. Check your connection, and that birdbin is still running, then try again.";
const NO_WORKER_MESSAGE = "No worker is running. If this lasts, tell the server’s administrator. The job continues when one starts";

function parseError(status, text) {
  try {
    const { detail, errors } = JSON.parse(text);
    return new RequestError(detail, errors, status);
  } catch {
    // A proxy in front of birdbin may return a body that is not JSON.
    return new RequestError(status === 413 ? "The file is larger than this server accepts. Compress it, or use the command line."
      : `The server returned HTTP ${status}. Try again; if the error persists, tell its administrator.`, [], status);
  }
}

export async function sendRequest(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : Object.assign(new RequestError(NETWORK_ERROR_MESSAGE), { isTransient: true });
  });
  if (!response.ok) throw parseError(response.status, await response.text());
  if (response.status === 204) return null;
  return response.headers.get("Content-Type")?.includes("json") ? response.json() : response.text();
}

export function postJson(url, body, signal, headers = {}) {
  return sendRequest(url, { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(body), signal });
}

/** POST a form with files. Unlike fetch, XMLHttpRequest reports upload progress. */
export function uploadForm(url, body, { onProgress, signal, headers = {} }) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    xhr.onload = () => xhr.status < 300 ? resolve(JSON.parse(xhr.responseText)) : reject(parseError(xhr.status, xhr.responseText));
    xhr.onerror = () => reject(new RequestError("The upload failed. If the file has been saved since you chose it, choose it again. If not, check your connection."));
    xhr.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => xhr.abort());
    xhr.open("POST", url);
    for (const [name, value] of Object.entries(headers)) xhr.setRequestHeader(name, value);
    xhr.send(body);
  });
}

/**
 * Return a function that runs `submit(headers)`, unless an earlier call is still running.
 * The headers hold an idempotency key. It is reused if a response was lost, so that a retry makes no second job.
 */
export function createSubmissionGuard() {
  let isRunning = false, key = null;
  return async (submit) => {
    if (isRunning) return;
    isRunning = true;
    key ??= crypto.getRandomValues(new Uint32Array(4)).join("-");  // randomUUID needs HTTPS
    try {
      await submit({ "Idempotency-Key": key });
      key = null;
    } catch (error) {
      if (!(error instanceof RequestError && (error.isTransient || !error.status))) key = null;
      throw error;
    } finally {
      isRunning = false;
    }
  };
}

/** Navigate to `url`. Resolves only if the user comes back, so that a guard holds while the next page loads. */
export function openPage(url) {
  location.assign(url);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

/** Return the input files and the options of `job`, as one line. */
export function describeInputs({ inputs, options }) {
  const settings = Object.entries(options).map(([name, value]) => value?.constructor === Object ? name : `${name}=${value}`);
  return [...inputs.map(({ name }) => name), ...settings].join(", ");
}

/** Wrap `operation(signal, ...)` so that each call aborts the previous one, and a stale response never replaces a newer one. */
export function keepLatest(operation) {
  let controller;
  const start = async (...args) => {
    controller?.abort();
    controller = new AbortController();
    try {
      await operation(controller.signal, ...args);
    } catch (error) {
      if (error.name !== "AbortError") throw error;
    }
  };
  return Object.assign(start, { abort: () => controller?.abort() });
}

/** Poll a job until its state is final, retrying while the server is unavailable. */
export async function pollJob(id, onChange, signal) {
  for (;;) {
    try {
      const job = await sendRequest(`/api/v1/jobs/${id}?wait=1`, { signal });
      if (!["queued", "running"].includes(job.state)) return job;
      const stage = job.state === "queued" ? "Waiting for a free worker" : job.stage || "Starting";
      onChange(job.is_worker_alive ? stage : NO_WORKER_MESSAGE, job.progress);
    } catch (error) {
      if (!error.isTransient) throw error;
      onChange("The server cannot be reached. Trying again", null);
      await new Promise((resolve) => setTimeout(resolve, 2000));
    }
  }
}

/** Update the `progress` macro in `container`. Without a `fraction`, the bar is indeterminate. */
export function showProgress(container, stage, fraction) {
  container.querySelector("[role=status]").textContent = `${stage}…`;
  const bar = container.querySelector("progress");
  if (fraction) bar.value = fraction;
  else bar.removeAttribute("value");
}
