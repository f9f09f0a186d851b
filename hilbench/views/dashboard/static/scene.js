// The car from above. The road at the car runs left to right, whichever way it points on the map.

import { $, KPH, Surface, WHEELS, clamp, fixed, ink } from "./common.js";

const SURFACES = { dry: 1, wet: 0.7, snow: 0.3, ice: 0.1 };
const CAR_AT = 0.17;  // of the width
const TRAIL_S = 4;

export const useColour = (use) => use >= 1 ? ink.red : use >= 0.6 ? ink.amber : ink.green;

function asphalt(mu) {
  const slick = clamp(1 - (SURFACES[String(mu).toLowerCase()] ?? mu), 0, 1);
  return `rgb(${[31 + 34 * slick, 38 + 62 * slick, 49 + 88 * slick].map(Math.round)})`;
}

// The pose of any station and lateral offset, in the frame of the road at station `origin`.
function layRoad(sections, origin) {
  const along = ({ x, y, heading, curvature }, length) => {
    const half = curvature * length / 2, chord = half ? length * Math.sin(half) / half : length;
    return { x: x + chord * Math.cos(heading + half), y: y + chord * Math.sin(heading + half),
      heading: heading + 2 * half };
  };
  const laid = [{ station: 0, x: 0, y: 0, heading: 0, curvature: 0 }];
  let next = laid[0];
  for (const { length_m, radius_m } of sections) {
    laid.push({ ...next, curvature: radius_m ? 1 / radius_m : 0 });
    next = { ...along(laid.at(-1), length_m), station: next.station + length_m, curvature: 0 };
  }
  laid.push(next);
  const pose = (station) => {
    const section = laid.findLast((each) => each.station <= station) ?? laid[0];
    return along(section, station - section.station);
  };
  const zero = pose(origin), cos = Math.cos(zero.heading), sin = Math.sin(zero.heading);
  return (station, lateral) => {
    const { x, y, heading } = pose(station);
    const dx = x - lateral * Math.sin(heading) - zero.x, dy = y + lateral * Math.cos(heading) - zero.y;
    return [cos * dx + sin * dy, cos * dy - sin * dx];
  };
}

function box(c, colour, x, y, length, width, radius) {
  c.fillStyle = colour;
  c.beginPath();
  c.roundRect(x - length / 2, y - width / 2, length, width, radius);
  c.fill();
}

function body(c, colour, length, width, braking) {
  box(c, colour, 0, 0, length, width, [0.18, 0.36, 0.36, 0.18].map((share) => share * width));
  box(c, "#0c1016b0", -0.06 * length, 0, 0.56 * length, 0.76 * width, 0.2 * width);
  box(c, colour, -0.09 * length, 0, 0.3 * length, 0.7 * width, 0.08 * width);
  for (const side of braking ? [-1, 1] : []) {
    box(c, "#ff3b2e", -0.49 * length, side * 0.3 * width, 0.07 * length, 0.3 * width, 0);
  }
}

export class Scene {
  surface = new Surface($("scene"));
  reach = 0;
  centre = 0;

  draw(about, now, history) {
    const { surface } = this, { width, height } = surface, { vehicle, road } = about;
    if (!width) return;
    const least = width / height * 3.3 * road.lane_width_m * (1 - CAR_AT);
    const reach = clamp((now.gap ?? 0) * 1.12 + 2.5 * vehicle.length_m, least, 2.1 * least);
    this.reach += (reach - this.reach) * (this.reach ? 0.06 : 1);
    this.centre += (now.lateral - this.centre) * 0.1;
    this.centre = clamp(this.centre, now.lateral - road.lane_width_m / 2, now.lateral + road.lane_width_m / 2);
    this.scale = width * (1 - CAR_AT) / this.reach;
    // From map coordinates to the road's frame at the car.
    const heading = now.yaw - now.lane_heading, cos = Math.cos(heading), sin = Math.sin(heading);
    const place = (x, y) => [
      cos * (x - now.x) + sin * (y - now.y), cos * (y - now.y) - sin * (x - now.x) + now.lateral];

    const c = surface.begin(asphalt(now.mu));
    c.save();
    c.transform(this.scale, 0, 0, -this.scale, width * CAR_AT, height / 2 + this.centre * this.scale);
    this.drawRoad(c, road, now);
    this.drawTrail(c, now, history, place);
    const labels = this.drawTraffic(c, about.traffic, now, place, heading);
    this.drawCar(c, vehicle, now);
    c.restore();
    this.drawLabels(labels);
  }

  drawRoad(c, road, now) {
    const at = layRoad(road.sections, now.station), lane = road.lane_width_m;
    const [from, to] = [now.station - this.reach * 0.3, now.station + this.reach * 1.1];
    const steps = road.sections.length ? 32 : 1, half = this.surface.height / this.scale / 2;
    const line = (start, end, lateral) => {
      for (let i = 0; i <= steps; i++) c.lineTo(...at(start + (end - start) * i / steps, lateral));
    };
    const spread = road.sections.length ? 3 * half : half + lane;
    const [right, left] = [this.centre - spread, this.centre + spread];
    const strip = (colour, start, end, low, high) => {
      if (start >= end || low >= high) return;
      c.beginPath();
      line(start, end, low);
      line(end, start, high);
      c.fillStyle = colour;
      c.fill();
    };
    for (const patch of road.patches) {
      strip(asphalt(patch.mu), Math.max(patch.from_m, from), Math.min(patch.to_m, to),
        Math.max(patch.right_m, right), Math.min(patch.left_m, left));
    }
    const current = Math.round(now.lateral / lane) * lane;
    strip("#ffffff08", from, to, current - lane / 2, current + lane / 2);
    const period = 3.4 * lane;
    c.lineWidth = Math.max(road.marking_width_m, 1.2 / this.scale);
    for (let n = Math.ceil(right / lane - 0.5); (n + 0.5) * lane < left; n++) {
      const lateral = (n + 0.5) * lane;
      c.strokeStyle = Math.abs(lateral - current) < lane ? "#aab4c3" : "#566274";
      c.beginPath();
      for (let station = Math.floor(from / period) * period; station < to; station += period) {
        c.moveTo(...at(station, lateral));
        c.lineTo(...at(station + period / 3, lateral));
      }
      c.stroke();
    }
  }

  drawTrail(c, now, history, place) {
    let count = 0;
    c.beginPath();
    history.each("x", now.time - Math.min(TRAIL_S, now.scene_time - 0.02), (_, x, y) => {
      if (count++ % 5 === 0) c.lineTo(...place(x, y));
    }, "y");
    c.lineTo(0, now.lateral);
    c.strokeStyle = `${ink.blue}70`;
    c.lineWidth = 2 / this.scale;
    c.stroke();
  }

  drawTraffic(c, traffic, now, place, heading) {
    return traffic.filter(({ name }) => `${name}.x` in now).map(({ name, kind, length_m, width_m }) => {
      const [x, y] = place(now[`${name}.x`], now[`${name}.y`]), gap = now[`${name}.gap`];
      const inPath = now.gap !== null && Math.abs(gap - now.gap) < 0.5;
      const colour = now[`${name}.clearance`] <= 0 && kind !== "plate" ? ink.red : inPath ? ink.amber : "#98a4b6";
      c.save();
      c.translate(x, y);
      c.rotate(now[`${name}.yaw`] - heading);
      if (kind === "car") body(c, colour, length_m, width_m, false);
      else if (kind === "plate") box(c, "#66728488", 0, 0, length_m, width_m, 0);
      else box(c, colour, 0, 0, Math.max(length_m, 8 / this.scale), Math.max(width_m, 8 / this.scale), 9);
      c.restore();
      const text = `${name} · ${fixed(now[`${name}.speed`], 0, KPH)} km/h`;
      return { x, y: y + width_m / 2, text, gap, colour };
    });
  }

  drawCar(c, vehicle, now) {
    const { cg_to_front_m: front, cg_to_rear_m: rear, wheel_radius_m: radius } = vehicle;
    c.translate(0, now.lateral);
    c.rotate(now.lane_heading);
    WHEELS.forEach((wheel, i) => {
      c.save();
      c.translate(i < 2 ? front : -rear, (i % 2 ? -0.52 : 0.52) * vehicle.width_m);
      c.rotate(i < 2 ? now.steer_angle : 0);
      box(c, useColour(now[`tire_use_${wheel}`]), 0, 0, 2.3 * radius, radius, radius / 4);
      c.restore();
    });
    c.translate((front - rear) / 2, 0);
    const braking = WHEELS.some((wheel) => now[`wheel_pressure_${wheel}`] > 1e5);
    body(c, ink.blue, vehicle.length_m, vehicle.width_m, braking);
  }

  // Whoever is too far ahead to be drawn is named at the edge.
  drawLabels(labels) {
    const { surface, scale } = this, { width, height, rem } = surface, taken = [];
    for (const { x, y, text, gap, colour } of labels) {
      const across = width * CAR_AT + x * scale, down = height / 2 - (y - this.centre) * scale;
      if (across > width) {
        let at = clamp(down, rem, height - rem);
        while (taken.some((other) => Math.abs(other - at) < rem)) at += rem / 2;
        taken.push(at);
        surface.label(`${text} · ${fixed(gap)} m ›`, width - rem / 2, at, colour, "right");
      } else if (across > 0) {
        const margin = 0.27 * rem * text.length;
        const at = [clamp(across, margin, width - margin), down - 0.85 * rem];
        box(surface.context, "#0c1016b0", ...at, surface.context.measureText(text).width + rem / 2, 1.2 * rem, 4);
        surface.label(text, ...at, colour);
      }
    }
  }
}
