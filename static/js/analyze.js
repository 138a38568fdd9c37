// The upload page: previews how the selected files are parsed, then submits a job.
import { RequestError, createSubmissionGuard, keepLatest, openPage, showProgress, uploadForm } from "./api.js";
import { addColumns, renderColumnChoices, resetColumnChoices } from "./column_choices.js";
import { createElement, getElement } from "./dom.js";
import { getAuxiliaryFiles, getCountFiles, getFiles, renderFileList, setFiles } from "./files.js";
import { bindMethodOptions, clearErrors, showErrors } from "./forms.js";
import { buildFileTable, buildSummary, buildTable } from "./preview.js";
import { getEditedSheet, initializeSampleSheet, resetSampleSheet, showSampleSheet } from "./sample_sheet.js";

const STEP_IDS = ["analysis-step", "input-step", "run-step"];

const form = getElement("analyze");
const dropzone = form.querySelector(".dropzone");
const guardSubmission = createSubmissionGuard();

/** The registered analyses, from the data attributes of their radio buttons and from their fieldsets. */
const analyses = [...form.querySelectorAll("[name=job]")].map(({ value, dataset }) => ({
  name: value,
  maxFiles: Number(dataset.maxFiles),
  fileRoles: dataset.fileRoles.split(" ").filter(Boolean),
  inputType: dataset.inputType,
  rowNoun: dataset.rowNoun,
  isInspectable: "inspectable" in dataset,
  fileInputs: [...form.querySelectorAll(`[data-job="${value}"] input[type=file]`)],
}));

const findAnalysis = (name) => analyses.find((analysis) => analysis.name === name);
const getSelectedAnalysis = () => findAnalysis(form.elements.job.value);
const getOptionControl = (name) => form.querySelector(`fieldset:enabled [name="${name}"]`);
const getInputControls = () => form.querySelectorAll("[data-input-options]:enabled [name]");

/** Serialize `controls`. An auxiliary file is included only if one of them is its option. */
function buildFormData(controls) {
  const data = new FormData();
  const auxiliaryFiles = getAuxiliaryFiles();
  for (const control of controls) {
    const editedSheet = control?.name === "sample_sheet" ? getEditedSheet() : undefined;
    const value = editedSheet ?? control?.files?.[0] ?? auxiliaryFiles.get(control?.name) ?? control?.value;
    if (value) data.set(control.name, value);
  }
  return data;
}

function fillSelect(id, names, selectedName) {
  getElement(id).replaceChildren(...names.map((name) => new Option(name, name, false, name === selectedName)));
  getElement(id).parentElement.hidden = names.length < 2;
}

function selectAnalysis(analysis) {
  form.elements.job.value = analysis.name;
  for (const fieldset of form.querySelectorAll("[data-job]")) fieldset.hidden = fieldset.disabled = fieldset.dataset.job !== analysis.name;
  const focusedId = document.activeElement.id;
  renderFileList(analysis);
  if (focusedId) getElement(focusedId)?.focus();
  fillSelect("preview-file", getCountFiles().map((file) => file.name), getElement("preview-file").value);
}

/** Upload `body` with a progress bar, and await `onSuccess`. A new call aborts the previous upload. */
const sendForm = keepLatest(async (signal, url, body, processingLabel, onSuccess, headers) => {
  const progress = getElement("progress");
  clearErrors(form);
  progress.hidden = false;
  const onProgress = (fraction) => showProgress(progress, fraction < 1 ? "Uploading" : processingLabel, fraction < 1 && fraction);
  onProgress(0);
  try {
    const response = await uploadForm(url, body, { onProgress, signal, headers });
    progress.hidden = true;
    await onSuccess(response);
  } catch (error) {
    if (error.name !== "AbortError") progress.hidden = true;
    throw error;
  }
});

function reportError(error) {
  const invalidControl = showErrors(form, error);
  if (invalidControl) invalidControl.focus();
  else form.querySelector("[data-errors]").scrollIntoView({ block: "nearest" });
}

/** Return the analysis that the server detected or, if it takes fewer files, the next with the same input type. */
function detectAnalysis(inspection, fileCount) {
  const detected = findAnalysis(inspection.job) ?? analyses[0];
  return [detected, ...analyses].find(({ inputType, maxFiles }) => inputType === detected.inputType && maxFiles >= fileCount) ?? detected;
}

/** Return the `job` option of /inspect: `analysis`, or else the first that reads the same type of input. */
function getInspectionJob(analysis) {
  return [analysis, ...analyses].find(({ inputType, isInspectable }) => isInspectable && inputType === analysis.inputType)?.name ?? "";
}

/** Check how all files are read together. With `shouldDetect`, their columns also select the analysis. */
function inspectFiles(shouldDetect = false) {
  const files = getCountFiles();
  // The analysis is unknown during detection, so the auxiliary files of every analysis apply.
  const body = buildFormData([...shouldDetect ? form.querySelectorAll("[data-input-options] [type=file]") : [], ...getInputControls()]);
  for (const file of files) body.append("counts", file);
  if (!shouldDetect) body.append("job", getInspectionJob(getSelectedAnalysis()));
  sendForm("/api/v1/inspect", body, "Reading", (inspection) => {
    if (shouldDetect) selectAnalysis(detectAnalysis(inspection, files.length));
    showInspection(inspection);
  }).catch(reportError);
}

/** Show the first rows of the file that `inspection` describes, and offer its columns. */
function showFile(inspection) {
  getElement("preview").replaceChildren(buildFileTable(inspection));
  addColumns(inspection);
  renderColumnChoices(getInputControls(), (control, value) => {
    setInputOption(control.name, value);
    inspectFiles();
  });
}

/** Preview a file other than the first, which an inspection of all files describes. */
const previewFile = keepLatest(async (signal, file) => {
  const body = new FormData();
  body.append("counts", file);
  showFile(await uploadForm("/api/v1/inspect", body, { onProgress() {}, signal }));
});

/** Set an option of reading for every analysis that has it, so that it survives a change of analysis. */
function setInputOption(name, value) {
  for (const control of form.querySelectorAll(`[data-input-options] [name="${name}"]`)) {
    if (control.type !== "file") control.value = value;
  }
}

function showInspection(inspection) {
  const analysis = getSelectedAnalysis();
  const needsSheet = !inspection.understood && inspection.sheets.length > 1 && inspection.problem.includes("`sheet`");
  const advice = needsSheet ? "Choose the sheet above, or use the sheets as conditions below."
    : "Correct the sample sheet below, say which column is which under “Columns”, or choose another analysis.";
  const summary = analysis.inputType ? buildSummary(inspection, analysis.rowNoun, advice)
    : [createElement("p", { className: "muted" }, "This analysis validates its input when it runs.")];
  getElement("input-summary").replaceChildren(...summary);
  const parsed = analysis.inputType && inspection.read_as;
  getElement("read-as").hidden = !parsed;
  if (parsed) getElement("read-as").lastElementChild.replaceChildren(buildTable(parsed.columns, parsed.rows));
  showSampleSheet(inspection, analysis.inputType);
  const fileIndex = getElement("preview-file").selectedIndex;
  if (fileIndex > 0) previewFile(getCountFiles()[fileIndex]).catch(reportError);
  showFile(inspection);
  fillSelect("preview-sheet", getEditedSheet() ? [] : inspection.sheets, inspection.sheet);
  if (needsSheet) getElement("preview-sheet").add(new Option("Choose a sheet", "", true, true), 0);
  if (!inspection.understood && inspection.problem.includes("_column`")) getElement("columns").open = true;
  if (!inspection.understood && inspection.problem.includes("_map`")) form.querySelector("[data-input-options]:enabled details").open = true;
  updateRunStep(analysis, inspection, needsSheet);
}

function updateRunStep(analysis, inspection, needsSheet) {
  const fileCount = getCountFiles().length;
  // A single table may parse only once each role's samples are named, and /inspect does not take those options.
  const hasRoleOptions = analysis.fileRoles.length > 0 && (fileCount === 1 || Boolean(getEditedSheet()));
  const isUnparsed = analysis.isInspectable && !inspection.understood && (needsSheet || !hasRoleOptions);
  const blockedReason = fileCount > analysis.maxFiles
    ? `This analysis takes at most ${analysis.maxFiles} of the ${fileCount} count files. Set each file’s role in step 2, or choose another analysis.`
    : isUnparsed ? "The input could not be read: see step 2." : "";
  getElement("run").disabled = blockedReason !== "";
  getElement("blocked-reason").textContent = blockedReason;
  const visibility = [...analysis.fileRoles.map((role) => [role, hasRoleOptions]), ["combine", fileCount > 1 || inspection.samples.length > 1]];
  for (const [name, isVisible] of visibility) getOptionControl(name)?.closest(".field").toggleAttribute("hidden", !isVisible);
  for (const id of STEP_IDS) getElement(id).hidden = false;
}

function acceptFiles(fileList) {
  if (!fileList.length) return;
  setFiles([...fileList]);
  const files = getFiles();
  sendForm.abort();
  form.reset();
  form.querySelectorAll("[name=method]").forEach((method) => method.dispatchEvent(new Event("change")));
  resetSampleSheet();
  resetColumnChoices();
  getElement("columns").open = false;
  getElement("preview-file").replaceChildren();
  dropzone.classList.add("filled");
  getElement("selection").textContent = files.length > 3 ? `${files.length} files` : files.map(({ name }) => name).join(", ");
  getElement("selection-hint").textContent = "Drop or choose other files to start again";
  for (const id of [...STEP_IDS, "progress", "guide"]) getElement(id).hidden = true;

  const totalMb = files.reduce((sum, { size }) => sum + size, 0) / 1e6;
  if (totalMb <= form.dataset.maxUploadMb) inspectFiles(true);
  else showErrors(form, new RequestError(`The files total ${Math.ceil(totalMb)} MB; this server's limit is ${form.dataset.maxUploadMb} MB. Compress them with gzip, or use the command line.`));
}

getElement("files").addEventListener("change", ({ target }) => acceptFiles(target.files));
// By default, the browser navigates to a file that is dropped outside the drop zone.
addEventListener("dragover", (event) => {
  event.preventDefault();
  dropzone.classList.add("over");
});
addEventListener("dragleave", () => dropzone.classList.remove("over"));
addEventListener("drop", (event) => {
  dropzone.classList.remove("over");
  if (event.target.matches?.(".field input[type=file]")) return;
  event.preventDefault();
  acceptFiles(event.dataTransfer.files);
});

getElement("analysis-step").addEventListener("change", () => {
  selectAnalysis(getSelectedAnalysis());
  inspectFiles();
});
getElement("file-list").addEventListener("change", () => {
  resetSampleSheet();
  selectAnalysis(getSelectedAnalysis());
  inspectFiles();
});
getElement("preview-file").addEventListener("change", ({ target }) => previewFile(getCountFiles()[target.selectedIndex]).catch(reportError));
getElement("preview-sheet").addEventListener("change", ({ target }) => {
  resetSampleSheet();
  resetColumnChoices();
  setInputOption("sheet", target.value);
  inspectFiles(true);
});
for (const fieldset of form.querySelectorAll("[data-input-options]")) {
  fieldset.addEventListener("change", ({ target }) => {
    if (target.name === "sample_sheet") resetSampleSheet();
    setInputOption(target.name, target.value);
    inspectFiles();
  });
}
// In this step, Enter commits a field instead of submitting the job.
getElement("input-step").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input[type=text], input[type=checkbox]")) return;
  event.preventDefault();
  event.target.dispatchEvent(new Event("change", { bubbles: true }));
});
initializeSampleSheet(inspectFiles);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const body = buildFormData(form.querySelectorAll("fieldset[data-job]:enabled [name]"));
  for (const file of getCountFiles()) body.append("counts", file);
  const url = `/api/v1/jobs/${getSelectedAnalysis().name}`;
  guardSubmission((headers) => sendForm(url, body, "Starting the job", ({ id }) => openPage(`/jobs/${id}`), headers)).catch(reportError);
});

getElement("stop").addEventListener("click", () => {
  sendForm.abort();
  getElement("progress").hidden = true;
  showErrors(form, new RequestError("The upload was cancelled, and nothing was stored. Choose a file to start again."));
});

form.querySelectorAll("#run-step fieldset").forEach(bindMethodOptions);
selectAnalysis(analyses[0]);
