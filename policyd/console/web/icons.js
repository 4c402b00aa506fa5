// Line icons on a grid of 20. Each stands beside words, so screen readers skip it.

const SVG = "http://www.w3.org/2000/svg";
const CIRCLE = "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 0 0 0-15";

const PATHS = {
  overview: "M3 17h14M5.5 14v-4M10 14V4M14.5 14V8",
  ceiling: "M3 3.5h14M10 17V7.5M6 11l4-4 4 4",
  history: `${CIRCLE}M10 6v4l2.5 2`,
  devices: "M4 13V5a1 1 0 0 1 1-1h10a1 1 0 0 1 1 1v8zM2 16h16",
  sessions: "M4 3.5h12a1.5 1.5 0 0 1 1.5 1.5v10a1.5 1.5 0 0 1-1.5 1.5H4A1.5 1.5 0 0 1 2.5 15V5"
    + "A1.5 1.5 0 0 1 4 3.5M6 8l2.5 2L6 12M10.5 12.5H14",
  warning: "M10 3l7.75 13.5H2.25zM10 8.5v3.5M10 14.25v.01",
  good: `${CIRCLE}M6.75 10.25l2.25 2.25 4.25-4.75`,
  bad: `${CIRCLE}M7.5 7.5l5 5M12.5 7.5l-5 5`,
  search: "M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11M13 13l4 4",
  download: "M10 3v9.5M6 9l4 4 4-4M4 16.5h12",
  close: "M6 6l8 8M14 6l-8 8",
  onward: "M8 5l5 5-5 5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("d", PATHS[name]);
  const image = document.createElementNS(SVG, "svg");
  image.setAttribute("viewBox", "0 0 20 20");
  image.setAttribute("class", "icon");
  image.setAttribute("aria-hidden", "true");
  image.append(path);
  return image;
}
