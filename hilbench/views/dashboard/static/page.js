// Asks the dashboard's server for a frame, draws it, and asks again.

import { Charts } from "./charts.js";
import { $ } from "./common.js";
import { Controls } from "./controls.js";
import { History } from "./history.js";
import { addEvents, showBooks, showHeader, showLatency, showMessages, showReadouts } from "./panels.js";
import { Scene } from "./scene.js";
import { Tyres } from "./tyres.js";

const FRAME_MS = 50, PANELS_MS = 250, RETRY_MS = 500, SILENT_MS = 2500;

const view = { now: {}, trouble: "", connected: false };
const samples = new History(), charts = new Charts(), scene = new Scene(), tyres = new Tyres();
const controls = new Controls(view, (request) => send({ type: "ask", ...request }));
let socket, askedAt = 0, silence, describedAs, panelsAt = 0;

function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

// The key comes in the address's fragment. It is moved out of sight, since the page may be on a wall.
function greet() {
  if (location.hash.length > 1) {
    sessionStorage.setItem("key", location.hash.slice(1));
    history.replaceState(null, "", location.pathname);
  }
  send({ type: "hello", key: sessionStorage.getItem("key") ?? "" });
}

function pull() {
  askedAt = performance.now();
  send({ type: "pull", names: ["x", "y", ...charts.names] });
  clearTimeout(silence);
  silence = setTimeout(lose, SILENT_MS);
}

function show({ series, afresh, events, ...news }) {
  Object.assign(view, news);
  samples.add(series, afresh);
  addEvents(events);
  const { about, now } = view, hasData = about && "time" in now;
  if ("trouble" in news || "status" in news || "about" in news) showHeader(view);
  if (news.latency) showLatency(news.latency);
  if (news.messages) showMessages(news.messages);
  if (askedAt - panelsAt > PANELS_MS || !series.time.length || "control" in news) {
    panelsAt = askedAt;
    controls.update();
    if (hasData) showBooks(now);
  }
  if (!hasData) return;
  const columns = Object.keys(now).length;
  if (describedAs?.about !== about || describedAs.columns !== columns) charts.describe(about, now);
  describedAs = { about, columns };
  showReadouts(now);
  scene.draw(about, now, samples);
  tyres.draw(about, now);
  charts.draw(samples);
}

function receive({ data, target }) {
  const { frame, error } = JSON.parse(data);
  if (error) return controls.refuse(error);
  clearTimeout(silence);
  // A hidden tab gets no animation frame, so it asks for nothing until it is seen again.
  const isOpen = () => target.readyState === WebSocket.OPEN;
  setTimeout(() => requestAnimationFrame(() => isOpen() && pull()),
    askedAt + FRAME_MS - 8 - performance.now());
  show(frame);
}

function lose() {
  clearTimeout(silence);
  socket.onopen = socket.onmessage = socket.onclose = null;
  socket.close();
  Object.assign(view, { connected: false, status: null, trouble: "Stale: the dashboard's server does not answer; retrying" });
  showHeader(view);
  controls.update();
  setTimeout(connect, RETRY_MS);
}

function connect() {
  clearTimeout(silence);
  silence = setTimeout(lose, 2 * SILENT_MS);
  socket = Object.assign(new WebSocket(`ws://${location.host}/socket`), { onmessage: receive, onclose: lose });
  socket.onopen = () => {
    view.connected = true;
    $("events").tBodies[0].replaceChildren();  // the server sends those it has
    greet();
    pull();
  };
}

addEventListener("hashchange", greet);
connect();
