// Small things that every panel uses. Text reaches the page only through textContent.

export const $ = (id) => document.getElementById(id);
export const WHEELS = ["fl", "fr", "rl", "rr"];
export const KPH = 3.6, DEG = 180 / Math.PI, BAR = 1e-5;

const style = getComputedStyle(document.documentElement);
export const ink = Object.fromEntries(
  ["panel", "line", "text", "dim", "blue", "green", "amber", "red", "violet"]
    .map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function fixed(value, digits = 0, factor = 1) {
  if (!Number.isFinite(value)) return "–";
  const text = (value * factor).toFixed(digits);
  return Number(text) === 0 ? text.replace("-", "") : text.replace("-", "−");
}

export function brief(value) {
  const size = Math.abs(value);
  if (size >= 1e7 || (size > 0 && size < 1e-3)) return value.toExponential(1).replace("-", "−");
  return fixed(value, size >= 100 || Number.isInteger(value) ? 0 : size >= 10 ? 1 : size >= 1 ? 2 : 3);
}

// Changes the text node in place, and only if it differs: no garbage and no needless layout.
export function write(element, text, className) {
  if (!element.firstChild || !text) element.textContent = text;
  else if (element.firstChild.data !== text) element.firstChild.data = text;
  if (className !== undefined && element.className !== className) element.className = className;
}

export function make(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function fill(table, rows) {
  const body = table.tBodies[0];
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach((texts, i) => {
    const row = body.rows[i] ?? body.insertRow();
    texts.forEach((text, j) => write(row.cells[j] ?? row.insertCell(), text));
  });
  return body.rows;
}

// Returns whether the choices changed. What was chosen stays chosen if it is still there.
export function offer(list, choices) {
  const old = list.options;
  if (old.length === choices.length && choices.every((name, i) => old[i].value === name)) return false;
  const chosen = list.value;
  list.replaceChildren();
  for (const name of choices) list.append(new Option(name, name));
  if (choices.includes(chosen)) list.value = chosen;
  return true;
}

// A canvas that follows its element's size, and is drawn on in CSS pixels.
export class Surface {
  constructor(canvas) {
    this.context = canvas.getContext("2d", { alpha: false });
    this.width = this.height = 0;
    new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      this.rem = parseFloat(style.fontSize);
      this.ratio = devicePixelRatio;
      canvas.width = Math.round(this.width * this.ratio);
      canvas.height = Math.round(this.height * this.ratio);
      this.context.font = `${0.85 * this.rem}px ${style.fontFamily}`;
      this.begin();
    }).observe(canvas);
  }

  begin(colour = ink.panel) {
    const c = this.context;
    c.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    c.fillStyle = colour;
    c.fillRect(0, 0, this.width + 1, this.height + 1);
    c.textBaseline = "middle";
    return c;
  }

  label(text, x, y, colour = ink.dim, align = "center") {
    Object.assign(this.context, { fillStyle: colour, textAlign: align }).fillText(text, x, y);
  }
}
