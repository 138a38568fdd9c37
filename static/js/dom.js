// DOM utilities.

export const getElement = (id) => document.getElementById(id);

/** String children become text nodes, so they need no escaping. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Show each `time` element under `root` in the user's locale and time zone. */
export function formatTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  }
}
