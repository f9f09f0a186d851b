// The levers. They show the bench's values, and change them only by a request.

import { $, KPH, WHEELS, fixed, make, offer, write } from "./common.js";

// What each kind of fault acts on, the key of its value, and a hint for that.
const FAULTS = {
  silence: ["message"], drop: ["message", "value", "share"], delay: ["message", "delay_ms", "ms"],
  bad_crc: ["sent"], frozen_counter: ["sent"], bias: ["signal", "value"], noise: ["signal", "value"],
  drift: ["signal", "value"], stuck: ["signal"], weak_brake: ["wheel", "value", "share"],
};
const WATCHING = {
  none: "Watching only. To drive the bench from here, run hilbench serve --dashboard.",
  locked: "Watching only. The address that the dashboard printed at its start gives control.",
};
const SETTLE_MS = 600;  // a lever that was just moved is not put back by an older sample
const kph = (value) => `${fixed(value)} km/h`;

export class Controls {
  constructor(view, ask) {
    this.view = view;
    const request = (op, fields) => { this.refuse(""); ask({ op, ...fields }); };
    const set = (settings) => request("set", { settings });
    const actor = (field) => `${$("actor").value}.${field}`;
    const glide = (speed, rate) => request("play", { event: { set: { [actor("speed_kph")]: speed }, rate } });
    this.request = request;
    this.levers = [
      { id: "set-mu", read: (now) => now.mu, show: (mu) => fixed(mu, 2), send: (mu) => set({ mu }) },
      { id: "set-acc", read: (now) => now.acc_set_speed * KPH, show: kph,
        send: (speed) => set({ acc_set_speed_kph: speed }) },
      { id: "set-hold", read: (now) => now.speed_hold === null ? -5 : Math.abs(now.speed_hold) * KPH,
        show: (speed) => speed < 0 ? "off" : kph(speed),
        send: (speed) => set(speed < 0 ? { speed_hold: "off" }
          : { speed_hold_kph: speed, ...(view.now.gear === 0 && { gear: "drive" }) }) },
      { id: "set-lead", read: (now) => now[actor("speed")] * KPH, send: (speed) => glide(speed, 10),
        show: (speed) => Number.isNaN(speed) ? "–" : kph(speed) },
    ];
    for (const lever of this.levers) {
      const input = $(lever.id);
      input.oninput = () => {
        lever.movedAt = Infinity;
        write(input.nextElementSibling, lever.show(input.valueAsNumber));
      };
      input.onpointerup = input.onblur = () => { lever.movedAt = performance.now(); };
      input.onchange = () => { input.onblur(); lever.send(input.valueAsNumber); };
    }
    for (const op of ["start", "stop", "reset", "release"]) $(op).onclick = () => request(op);
    $("acc").onclick = () => set({ acc_on: !view.now.acc_on });
    $("cut-in").onclick = () => set({ [actor("gap")]: 30, [actor("lateral")]: view.now.lateral - view.now.lane_offset });
    $("lead-brakes").onclick = () => glide(0, 6 * KPH);
    offer($("fault-kind"), Object.keys(FAULTS));
    $("fault-kind").onchange = () => { $("fault-value").value = ""; this.update(); };
    $("fault-on").onchange = () => this.update();
    $("fault").onsubmit = (event) => {
      event.preventDefault();
      const kind = $("fault-kind").value, [on, key] = FAULTS[kind];
      const fault = { kind, [on === "sent" ? "message" : on]: $("fault-on").value };
      request("inject", { fault: key ? { ...fault, [key]: $("fault-value").valueAsNumber } : fault });
    };
  }

  refuse(why) {
    write($("refusal"), why);
  }

  update() {
    const { control = "none", status, about, now, connected } = this.view;
    const given = control === "given" || control === "held", reachable = given && connected && Boolean(status);
    const free = reachable && (control === "held" || !status.controller);
    $("levers").hidden = !given;
    $("release").hidden = control !== "held";
    write($("watching"), WATCHING[control] ?? "");
    write($("controller"), control === "held" ? "this page" : status?.controller ?? (given && !status ? "no service" : ""));
    $("stop").disabled = !reachable;
    $("start").disabled = $("reset").disabled = !free;
    $("settings").disabled = !free || Boolean(this.view.trouble && status.clock !== "lockstep");
    this.showFaults(status?.faults ?? [], free);
    if (!given || !about) return;
    offer($("actor"), about.traffic.length ? about.traffic.map(({ name }) => name) : ["no traffic"]);
    for (const id of ["actor", "set-lead", "cut-in", "lead-brakes"]) $(id).disabled = !about.traffic.length;
    $("acc").ariaPressed = now.acc_on > 0;
    for (const { id, read, show, movedAt = 0 } of this.levers) {
      if (performance.now() - movedAt < SETTLE_MS) continue;
      $(id).value = read(now) || 0;
      write($(id).nextElementSibling, show(read(now)));
    }
    this.offerFault();
  }

  offerFault() {
    const { messages = [], about } = this.view, kind = $("fault-kind").value, [on, key, hint] = FAULTS[kind];
    const names = (way) => messages.filter((message) => message.way === way).map(({ name }) => name);
    offer($("fault-on"), {
      message: [...names("sent"), ...names("received"), "send.*", "receive.*"],
      sent: [...names("sent"), "send.*"], signal: about.mapped ?? [], wheel: WHEELS,
    }[on]);
    const unit = about.units[$("fault-on").value];
    Object.assign($("fault-value"), { hidden: !key, required: Boolean(key),
      placeholder: hint ?? (unit === "1" ? "value" : unit) + (kind === "drift" ? "/s" : "") });
  }

  showFaults(names, free) {
    if (names.join("\n") !== this.faults) {
      this.faults = names.join("\n");
      $("faults").replaceChildren(...names.map((name) =>
        Object.assign(make("button", name), { onclick: () => this.request("clear", { name }) })));
    }
    for (const button of $("faults").children) button.disabled = !free;
  }
}
