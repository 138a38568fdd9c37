// Draws the figures that birdbin.figures describes. The report inlines this file, so it imports nothing.

// Without its toolbar, plotly offers no way to send a figure to its cloud service.
const CONFIG = { displayModeBar: false, showSendToCloud: false, responsive: true, showTips: false };
const PRINT_SCALE = 4;
const isTouchOnly = matchMedia("(pointer: coarse)").matches;

/** Pages load plotly, which is large, after their own modules, so that those can send requests meanwhile. */
const plotlyLoaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

/** Show `figures` in `container`, reusing its plots. `onPointClick` receives the row index of a clicked point. */
export async function drawFigures(container, figures, onPointClick) {
  const cards = figures.map((figure) => updateCard(getOrCreateCard(container, figure.name), figure));
  for (const card of [...container.children].filter((card) => !cards.includes(card))) {
    window.Plotly?.purge(card.querySelector(".plot"));
    card.remove();
  }
  cards.forEach((card, index) => container.children[index] === card || container.insertBefore(card, container.children[index]));

  await plotlyLoaded;
  for (const card of cards) {
    if (!card.isConnected) return;  // a later call removed it
    const isNew = !card.querySelector(".plot").data;
    const plot = await drawPlot(card);
    if (!isNew) continue;
    plot.on("plotly_click", ({ points: [point] }) => Number.isInteger(point.customdata) && onPointClick?.(point.customdata));
    plot.on("plotly_relayout", (change) => {
      if (!change.autosize) card.querySelector("[data-unzoom]").hidden = !Object.keys(change).some((key) => key.endsWith("range[0]"));
    });
    await new Promise((resolve) => setTimeout(resolve));  // yield, so that the browser paints each plot
  }
  container.ariaBusy = "false";
}

function drawPlot(card) {
  card.querySelector("[data-unzoom]").hidden = true;
  // Plotly mutates the layout when zooming. On a touch screen, a drag should scroll the page.
  const layout = { ...structuredClone(card.figure.layout), dragmode: isTouchOnly ? false : "zoom" };
  return Plotly.react(card.querySelector(".plot"), card.figure.data, layout, CONFIG);
}

function getOrCreateCard(container, name) {
  const existing = [...container.children].find((card) => card.dataset.figure === name);
  if (existing) return existing;
  const card = document.getElementById("figure-card").content.firstElementChild.cloneNode(true);
  card.dataset.figure = name;
  card.querySelector("[data-unzoom]").addEventListener("click", () => drawPlot(card));
  for (const button of card.querySelectorAll("[data-format]")) {
    button.addEventListener("click", () => downloadPlot(card, button.dataset.format));
  }
  return card;
}

function updateCard(card, figure) {
  card.figure = figure;
  card.classList.toggle("wide", figure.wide);
  card.querySelector("h3").textContent = figure.title;
  card.querySelector("figcaption").textContent = figure.caption;
  card.querySelector(".plot").ariaLabel = figure.title;
  card.querySelector(".plot").style.height = `${figure.layout.height}px`;
  for (const button of card.querySelectorAll("[data-format]")) {
    button.ariaLabel = `Save ${figure.title} as ${button.textContent}`;
  }
  return card;
}

/** Download at a fixed size, independent of the viewport, with the current zoom. */
function downloadPlot(card, format) {
  const { name, wide, layout } = card.figure;
  const size = { width: wide ? 1100 : 600, height: Math.max(layout.height, 420), scale: format === "png" ? PRINT_SCALE : 1 };
  return Plotly.downloadImage(card.querySelector(".plot"), { format, filename: `birdbin-${name}`, ...size });
}

/** Distribute a result's figures among the page's sections, for one sample or condition at a time. */
export function drawSections(figures, onPointClick) {
  const subjectSelect = document.getElementById("subject");
  const subjects = new Set(figures.map(({ subject }) => subject).filter((subject) => subject !== null));
  subjectSelect.replaceChildren(...[...subjects].map((subject) => new Option(subject, subject)));
  subjectSelect.parentElement.hidden = subjects.size < 2;
  subjectSelect.onchange = async () => {
    for (const container of document.querySelectorAll("[data-section]")) {
      const sectionFigures = figures.filter(({ section, subject }) => section === container.dataset.section && (subject ?? subjectSelect.value) === subjectSelect.value);
      await drawFigures(container, sectionFigures, onPointClick);
    }
  };
  return subjectSelect.onchange();
}
