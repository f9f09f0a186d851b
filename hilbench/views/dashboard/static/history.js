// The last samples of the plotted series, in rings that never grow.

const SIZE = 2048;

export class History {
  count = 0;
  rings = new Map();

  add(series, afresh) {
    if (afresh) this.count = 0;
    for (const name of this.rings.keys()) if (afresh && !(name in series)) this.rings.delete(name);
    for (const name in series) {
      if (!this.rings.has(name)) this.rings.set(name, new Float64Array(SIZE).fill(NaN));
    }
    for (const [name, ring] of this.rings) {
      const values = series[name] ?? [];
      for (let i = 0; i < series.time.length; i++) ring[(this.count + i) % SIZE] = values[i] ?? NaN;
    }
    this.count += series.time.length;
  }

  last(name) {
    return this.count ? this.rings.get(name)?.[(this.count - 1) % SIZE] ?? NaN : NaN;
  }

  // Calls visit(time, value, value of `other`) for each sample since a time, oldest first.
  each(name, since, visit, other = name) {
    const [times, values, others] = ["time", name, other].map((key) => this.rings.get(key));
    if (!values || !others) return;
    for (let i = Math.max(this.count - SIZE, 0); i < this.count; i++) {
      const at = i % SIZE;
      if (times[at] >= since) visit(times[at], values[at], others[at]);
    }
  }
}
