// Shows the progress of an unfinished job, and reloads its page when it ends or is deleted.
import { pollJob, showProgress } from "./api.js";

const container = document.querySelector("[data-pending-job]");
await pollJob(container.dataset.pendingJob, (stage, fraction) => showProgress(container, stage, fraction)).catch((error) => {
  if (![401, 404].includes(error.status)) throw error;  // for these, the reloaded page gives the reason
});
const dialog = document.querySelector("dialog[open]");  // a reload would discard its input
if (dialog) dialog.addEventListener("close", () => dialog.returnValue || location.reload());
else if (!document.querySelector("button[aria-busy]")) location.reload();
