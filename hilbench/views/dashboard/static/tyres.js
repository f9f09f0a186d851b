// Each wheel's use of its grip as a ring, and its brake pressure as a bar.

import { $, BAR, Surface, WHEELS, clamp, fixed, ink } from "./common.js";
import { useColour } from "./scene.js";

export class Tyres {
  surface = new Surface($("tyres"));

  draw({ vehicle }, now) {
    const { surface } = this, { width, height, rem } = surface;
    if (!width) return;
    const c = surface.begin(), radius = Math.min(height / 4 - 0.55 * rem, width / 9.5);
    c.lineWidth = 0.42 * rem;
    WHEELS.forEach((wheel, i) => {
      const left = (i % 2) * (width / 2 + 0.3 * rem), y = (i < 2 ? 0.26 : 0.76) * height;
      const x = left + radius + 0.3 * rem, use = now[`tire_use_${wheel}`];
      for (const [colour, share] of [[ink.line, 1], [useColour(use), clamp(use, 0, 1)]]) {
        c.beginPath();
        c.arc(x, y, radius, -Math.PI / 2, (2 * share - 0.5) * Math.PI);
        c.strokeStyle = colour;
        c.stroke();
      }
      surface.label(use >= 10 ? "slides" : `${fixed(use, 0, 100)}%`, x, y, ink.text);
      const start = x + radius + 0.8 * rem, length = left + width / 2 - 0.8 * rem - start;
      const bar = now[`wheel_pressure_${wheel}`] * BAR;
      surface.label(`${wheel.toUpperCase()}  µ ${fixed(now[`wheel_mu_${wheel}`], 1)}`, start, y - 1.1 * rem, ink.dim, "left");
      surface.label(`${fixed(bar)} bar`, start, y + 1.1 * rem, ink.text, "left");
      for (const [colour, share] of [[ink.line, 1], [ink.red, clamp(bar / vehicle.max_pressure_bar, 0, 1)]]) {
        c.fillStyle = colour;
        c.fillRect(start, y - 0.22 * rem, length * share, 0.44 * rem);
      }
    });
  }
}
