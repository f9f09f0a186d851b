// Strip charts of the last 20 seconds.

import { $, BAR, DEG, KPH, Surface, WHEELS, brief, fixed, ink, make, offer, write } from "./common.js";

const WINDOW_S = 20, MOST_CHOSEN = 4;
const COLOURS = [ink.blue, ink.amber, ink.green, ink.violet];

// A series is [label, quantity, factor]. `span` is the least range of the axis.
const FIXED = [
  { title: "Speed", unit: "km/h", digits: 0, span: 10, factor: KPH,
    series: [["car", "speed"], ["ACC set", "acc_set_speed"], ["wheel", "wheel_speed_fl"]] },
  { title: "Yaw rate and sideslip", unit: "°/s, °", digits: 1, span: 4, factor: DEG,
    series: [["yaw rate", "yaw_rate"], ["sideslip", "sideslip"]] },
  { title: "Acceleration", unit: "m/s²", digits: 2, span: 2, series: [["forward", "ax"], ["left", "ay"]] },
  { title: "Gap", unit: "m, m/s", digits: 1, span: 10, series: [["gap", "gap"], ["closing", "closing_speed"]] },
  { title: "ECU requests", unit: "m/s², Nm", digits: 1, span: 2,
    series: [["accel", "accel_request"], ["AEB", "aeb_accel_request"], ["steer", "steer_torque"]] },
  { title: "Brake pressure", unit: "bar", digits: 0, span: 10, factor: BAR,
    series: WHEELS.map((wheel) => [wheel.toUpperCase(), `wheel_pressure_${wheel}`]) },
  { title: "Hand wheel", unit: "°", digits: 0, span: 20, factor: DEG,
    series: [["angle", "steer_wheel_angle"], ["ECU request", "steer_angle_request"]] },
];

function tickStep(range, most) {
  const power = 10 ** Math.floor(Math.log10(range / most));
  return power * [1, 2, 5, 10].find((step) => range / (step * power) <= most * 1.001);
}

class Chart {
  constructor({ title, unit = "", digits, span = 0, factor = 1, series }) {
    Object.assign(this, { digits, span, factor });
    this.element = $("chart").content.firstElementChild.cloneNode(true);
    write(this.element.querySelector("h2 span"), title);
    write(this.element.querySelector("small"), unit);
    $("charts").append(this.element);
    this.surface = new Surface(this.element.querySelector("canvas"));
    this.show(series);
  }

  show(series) {
    this.series = series.map(([label, name], i) => {
      const entry = make("span"), value = make("b");
      entry.append(make("i", label), value);
      entry.style.color = COLOURS[i];
      entry.dataset.name = name;
      return { name, entry, value, colour: COLOURS[i] };
    });
    this.element.querySelector(".legend").replaceChildren(...this.series.map(({ entry }) => entry));
  }

  range(history, since) {
    let low = Infinity, high = -Infinity;
    for (const { name } of this.series) {
      history.each(name, since, (_, value) => {
        if (value < low) low = value;
        if (value > high) high = value;
      });
    }
    [low, high] = low > high ? [0, 0] : [low * this.factor, high * this.factor];
    const span = this.span || (high > low ? Math.abs(high) * 1e-6 : Math.abs(high) / 5 || 1);
    const lack = Math.max(span - (high - low), 0);
    const below = low >= 0 ? Math.min(lack / 2, low) : lack / 2;
    [low, high] = [low - below, high + lack - below];
    const step = tickStep(high - low, this.surface.height / this.surface.rem > 11 ? 5 : 4);
    return [Math.floor(low / step + 0.02) * step, Math.ceil(high / step - 0.02) * step, step];
  }

  draw(history) {
    const { surface, factor } = this, { width, height, rem } = surface;
    if (!width) return;
    const end = Math.max(history.last("time") || 0, WINDOW_S), since = end - WINDOW_S;
    const [low, high, step] = this.range(history, since), c = surface.begin();
    const ticks = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, i) => low + i * step);
    const digits = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
    const labels = ticks.map((tick) => digits > 5 || step >= 1e6 ? brief(tick) : fixed(tick, digits));
    const left = Math.max(2.3, ...labels.map((text) => 0.58 * text.length + 0.5)) * rem;
    const top = 0.6 * rem, bottom = height - 1.35 * rem;
    const x = (time) => left + (time - since) / WINDOW_S * (width - left - 1);
    const y = (value) => bottom - (value - low) / (high - low) * (bottom - top);
    ticks.forEach((tick, i) => {
      c.fillStyle = Math.abs(tick) < step / 2 ? "#3a4658" : "#212a36";
      c.fillRect(left, Math.round(y(tick)), width - left, 1);
      surface.label(labels[i], left - 0.4 * rem, y(tick), ink.dim, "right");
    });
    const every = end < 1000 ? 5 : 10;
    for (let time = Math.ceil(since / every) * every; time <= end; time += every) {
      if (x(time) < width - 1.4 * rem) surface.label(`${time} s`, x(time), height - 0.5 * rem);
    }
    c.lineWidth = Math.max(1.4, rem / 8);
    c.lineJoin = "bevel";
    for (const { name, colour, value } of [...this.series].reverse()) {
      const last = history.last(name);
      write(value, this.digits === undefined ? brief(last) : fixed(last, this.digits, factor));
      c.strokeStyle = colour;
      stroke(c, (visit) => history.each(name, since, (t, v) => visit(x(t), y(v * factor))));
    }
  }
}

// Leaves out the points that lie within a third of a pixel of the line drawn past them. Peaks stay,
// and a calm series costs a few segments instead of two thousand.
function stroke(c, each) {
  let x0, y0, x1, y1, least, most, down = false;
  const anchor = (x, y) => ([x0, y0, x1, y1, least, most] = [x, y, x, y, -Infinity, Infinity]);
  c.beginPath();
  each((x, y) => {
    if (Number.isNaN(y)) {
      if (down) c.lineTo(x1 + 0.5, y1);
      down = false;
    } else if (!down) {
      c.moveTo(x, y);
      anchor(x, y);
      down = true;
    } else {
      const slope = (y - y0) / (x - x0);
      if (slope < least || slope > most) {
        c.lineTo(x1, y1);
        anchor(x1, y1);
      }
      least = Math.max(least, (y - 0.33 - y0) / (x - x0));
      most = Math.min(most, (y + 0.33 - y0) / (x - x0));
      x1 = x;
      y1 = y;
    }
  });
  if (down) c.lineTo(x1, y1);
  c.stroke();
}

export class Charts {
  constructor() {
    this.own = new Chart({ title: "Plot", series: [] });
    this.all = [...FIXED.map((chart) => new Chart(chart)), this.own];
    $("charts").append(this.own.element);
    this.units = {};
    const input = Object.assign(make("input"), { id: "choose", placeholder: "any quantity or signal" });
    input.setAttribute("list", "names");
    input.onchange = () => {
      const typed = input.value.trim().toLowerCase();
      const name = [...$("names").options].find(({ value }) => value.toLowerCase() === typed)?.value;
      input.className = name || !typed ? "" : "bad";
      if (!name) return;
      this.choose([...this.chosen.filter((other) => other !== name), name].slice(-MOST_CHOSEN));
      input.value = "";
    };
    this.own.element.querySelector("small").replaceWith(input);
    this.choose((localStorage.getItem("chosen") ?? "lane_offset").split("\n").filter(Boolean));
  }

  choose(names) {
    this.chosen = names;
    localStorage.setItem("chosen", names.join("\n"));
    const unit = (name) => Object.hasOwn(this.units, name) && this.units[name] !== "1";
    this.own.show(names.map((name) => [unit(name) ? `${name}, ${this.units[name]}` : name, name]));
    for (const { entry, name } of this.own.series) {
      Object.assign(entry, { className: "removable", title: `Remove ${name}` });
      entry.onclick = () => this.choose(names.filter((other) => other !== name));
    }
  }

  describe(about, now) {
    const books = Object.keys(now).filter((name) => name.startsWith("books.") && name !== "books.time");
    this.units = { ...about.units, ...Object.fromEntries(books.map((name) => [name, "J"])) };
    offer($("names"), [...Object.keys(this.units).filter((name) => name in now), ...about.signals ?? []]);
    this.choose(this.chosen);
  }

  get names() {
    return this.all.flatMap((chart) => chart.series.map(({ name }) => name));
  }

  draw(history) {
    for (const chart of this.all) chart.draw(history);
  }
}
