// The Copy button of a snippet. The report inlines this file, so it imports nothing.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  // navigator.clipboard is missing on plain HTTP, which is how many labs serve this.
  getSelection().selectAllChildren(target.closest(".snippet").querySelector("[data-text]"));
  target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  setTimeout(() => { target.textContent = "Copy"; }, 2000);
});
