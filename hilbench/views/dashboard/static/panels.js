// Everything that is text: readouts, lamps, books, latency, messages and events.

import { $, KPH, fill, fixed, make, write } from "./common.js";

const KEPT_EVENTS = 200;
const BOOKS = ["drive", "kinetic", "brake", "dissipated", "grade", "stored"];
const RARE_BOOKS = ["floor", "limiter"];  // shown only when they hold something
const LAMPS = ["ACC", "LKA", "AEB", "ESC", "ABS", "ECU"];
const STATES = { running: "good", testing: "good", live: "good", replay: "warn", stopping: "warn", failed: "bad" };
const counted = (number) => number.toLocaleString("en");

$("lamps").append(...LAMPS.map((name) => make("span", name)), make("span", "CONTACT"));

export function showReadouts(now) {
  write($("clock"), `${fixed(now.time, 1)} s`);
  write($("speed"), fixed(now.speed, 0, KPH));
  write($("gap"), fixed(now.gap, 1));
  write($("ttc"), fixed(now.ttc < 100 ? now.ttc : null, 1), now.ttc !== null && now.ttc < 2 ? "bad" : "");
  write($("mu"), fixed(now.mu, 2));
  LAMPS.forEach((label, i) => {
    const flag = (suffix) => now[`${label.toLowerCase()}_${suffix}`] > 0, calm = i < 2 ? "on" : "acts";
    const state = flag("fault") ? "alarm" : flag("active") ? calm : flag("warning") ? "acts" : flag("ready") ? "on" : "";
    write($("lamps").children[i], flag("warning") && !flag("active") ? `${label} warns` : label, state);
  });
  Object.assign($("lamps").lastChild, { hidden: !now.contact, className: "alarm" });
}

export function showBooks(now) {
  const joules = (line) => now[`books.${line}`];
  const lines = [...BOOKS, ...RARE_BOOKS.filter((line) => Math.abs(joules(line)) >= 50)];
  const largest = Math.max(1, ...lines.map((line) => Math.abs(joules(line))));
  const rows = fill($("books"), lines.map((line) => [line, "", fixed(joules(line), 1, 1e-3)]));
  lines.forEach((line, i) => {
    rows[i].cells[1].style.setProperty("--share", `${Math.round(100 * Math.abs(joules(line)) / largest)}%`);
  });
  const residual = Math.abs(joules("residual")), share = residual / Math.max(joules("flow"), 1);
  write($("residual"), `residual ${residual.toExponential(0)} J, ${share.toExponential(0)} of flow`,
    `note ${share < 1e-6 ? "good" : "warn"}`);
}

export function showLatency(latency) {
  if (!latency) return;
  const row = (label, figures) => [label, ...["p50", "p99", "p999", "max"].map(
    (key) => fixed(figures?.[key], figures?.[key] < 100 ? 1 : 0))];
  fill($("latency"), [row("wake lateness", latency.lateness_us), row("tick work", latency.work_us),
    row("ECU response", latency.response_us)]);
  write($("timing"), latency.timing, latency.timing === "ok" ? "good" : "warn");
  for (const [id, count] of Object.entries({ missed: latency.missed, ...latency.frames })) {
    if ($(id)) write($(id), counted(count), count ? "warn" : "");
  }
  write($("invalid"), $("invalid").title = latency.invalid.map((why) => `Invalid: ${why}`).join(" "));
}

export function showMessages(messages) {
  const inFirst = ["received", "sent"].flatMap((way) => messages.filter((message) => message.way === way));
  const rows = fill($("messages"), inFirst.map(({ way, name, rate_hz, age_ms, errors }) => [
    way === "sent" ? "out" : "in", name, fixed(rate_hz),
    way === "sent" && age_ms === null ? "" : fixed(age_ms), errors]));
  inFirst.forEach(({ silent, name }, i) => {
    rows[i].classList.toggle("bad", silent);
    if (rows[i].title !== name) rows[i].title = name;
  });
}

export function addEvents(events) {
  const body = $("events").tBodies[0];
  for (const { time_s, kind, text } of events) {
    const row = Object.assign(body.insertRow(0), { className: kind.replace(/\W/g, "") });
    row.append(make("td", fixed(time_s, 2)), make("td", kind), make("td", text));
  }
  while (body.rows.length > KEPT_EVENTS) body.deleteRow(-1);
}

export function showHeader({ about, status, trouble }) {
  const state = status?.state === "failed" ? "failed" : trouble ? "stale"
    : about?.replay ? "replay" : status?.state ?? "live";
  write($("state"), state, `badge ${state === "stale" ? "warn" : STATES[state] ?? ""}`);
  write($("trouble"), $("trouble").title = trouble);
  document.body.classList.toggle("stale", Boolean(trouble));
  if (!about) return;
  const clock = about.clock === "realtime" ? "real time" : about.clock;
  const parts = [about.config, about.vehicle.name, `${clock} at ${about.rate_hz} Hz`, status?.case,
    status?.recording && "recording", status?.failure && `last failure: ${status.failure}`];
  write($("about"), parts.filter(Boolean).join("  ·  "));
  if (document.title !== `${about.config} · hilbench`) document.title = `${about.config} · hilbench`;
}
