// Behaviour shared by the forms that partials/fields.html renders.
import { RequestError } from "./api.js";

function rewordMessage(message) {
  if (message.startsWith("Input should be a valid integer")) return "Type a whole number, without commas.";
  if (message.startsWith("Input should be a valid number")) return "Type a plain number, such as 0.5 or 2000, without commas or %.";
  return message.replace("Input should", "This should");
}

export function clearErrors(form) {
  for (const element of form.querySelectorAll(".field-error, [data-errors]")) element.textContent = "";
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

/** Show each field's message beside it, and the others in the form's notice. Return the first invalid control. */
export function showErrors(form, error) {
  if (!(error instanceof RequestError)) throw error;
  clearErrors(form);
  const formMessages = error.errors.length ? [] : [error.message];
  for (const { field, message } of error.errors) {
    const control = [...form.querySelectorAll(".field :enabled")].find(({ name }) => name === field);
    if (!control || control.closest("[hidden]")) {
      formMessages.push(field ? `${field}: ${message}` : message);
      continue;
    }
    control.ariaInvalid = "true";
    control.closest(".field").querySelector(".field-error").textContent = rewordMessage(message);
    control.closest("details")?.setAttribute("open", "");
  }
  form.querySelector("[data-errors]").textContent = formMessages.join(" ");
  return form.querySelector("[aria-invalid]");
}

/** Show only the options that the chosen method accepts, and reset the others to their defaults. */
export function bindMethodOptions(container) {
  const method = container.querySelector("[name=method]");
  if (!method) return;
  const updateFields = () => {
    for (const field of container.querySelectorAll("[data-methods]")) {
      field.hidden = !field.dataset.methods.split(" ").includes(method.value);
      if (field.hidden) field.querySelector("[name]").value = field.dataset.default;
    }
    const description = method.selectedOptions[0].title;
    if (description) method.closest(".field").querySelector(".help span").textContent = description;
  };
  method.addEventListener("change", updateFields);
  updateFields();
}
