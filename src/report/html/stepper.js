// Steps through the two runs of each counterexample. Text from the input only ever becomes textContent.
"use strict";

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

// Equal values get equal colours, so that a value can be followed from register to register.
function colour(value) {
  let hash = 0;
  for (const digit of value) hash = Math.imul(hash + digit.charCodeAt(0), 0x9e3779b1) ^ (hash >>> 15);
  return /^0x0+$/.test(value) ? "hsl(0 0% 60%)" : `hsl(${50 + ((hash >>> 8) % 250)} 55% ${45 + (hash & 24)}%)`;
}

const hasLane = (mask, lane) => ((BigInt(mask) >> BigInt(lane)) & 1n) === 1n;

// One function's run. Position N is the state after N steps.
class Side {
  constructor(parent, run, shared) {
    Object.assign(this, { run, shared, position: run.steps.length });
    const root = add(parent, "div", "side");
    const controls = add(root, "div", "controls");
    add(controls, "b", "", run.side);
    add(controls, "button", "back", "Back").onclick = () => this.go(this.position - 1);
    add(controls, "button", "step", "Step").onclick = () => this.go(this.position + 1);
    this.slider = Object.assign(add(controls, "input"), { type: "range", max: run.steps.length, ariaLabel: `step of the ${run.side}` });
    this.slider.oninput = () => this.go(this.slider.valueAsNumber);
    if (run.culprit !== null) add(controls, "button", "culprit", "First difference").onclick = () => this.go(run.culprit + 1);
    add(controls, "button", "end", "End").onclick = () => this.go(run.steps.length);

    this.listing = add(root, "div", "listing");
    this.lines = run.lines.map((line, index) => {
      const element = add(this.listing, "div");
      add(element, "span", "place", line.place);
      element.append(line.text);
      element.onclick = () => this.goToLine(index);
      for (const label of line.marks) {
        const mark = add(this.listing, "div", "mark");
        add(mark, "span", "place");
        mark.append(`^ ${label}`);
      }
      return element;
    });
    this.status = add(root, "div", "status");
    this.grid = add(root, "div", "grid");
  }

  // The line's next execution, or else its first.
  goToLine(line) {
    const find = (from) => this.run.steps.findIndex((step, index) => index >= from && step.line === line);
    const index = [find(this.position), find(0)].find((found) => found >= 0);
    if (index !== undefined) this.go(index + 1);
  }

  go(position) {
    this.position = Math.max(0, Math.min(position, this.run.steps.length));
    this.slider.value = this.position;
    const line = this.lines[this.run.steps[this.position - 1]?.line];
    this.listing.querySelector(".current")?.classList.remove("current");
    line?.classList.add("current");
    this.listing.scrollTop = line ? line.offsetTop - 10 * line.offsetHeight : 0;
    this.draw();
  }

  draw() {
    const { run, position, shared } = this;
    const step = run.steps[position - 1];
    const exec = run.steps[position]?.exec ?? step?.exec ?? "0";
    const registers = new Map(run.initial);
    for (const done of run.steps.slice(0, position)) for (const [name, values] of done.writes) registers.set(name, values);
    const written = new Set(step?.writes.map(([name]) => name));
    this.status.textContent = `after ${run.skipped + position} of ${run.skipped + run.steps.length} steps`;

    this.grid.replaceChildren();
    this.row("", "", `lane ${shared.lane}`, (cell, lane) => (cell.textContent = lane % 8 ? "" : lane));
    this.row("", "EXEC", hasLane(exec, shared.lane) ? "active" : "inactive", (cell, lane) => {
      cell.className = hasLane(exec, lane) ? "active" : "off";
    });
    if (position === run.steps.length && run.observed) {
      this.valueRow(run.side === "output" ? "differs" : "written", ...run.observed, exec);
    }
    // A large function has thousands of registers. The latest are the ones that matter.
    const age = new Map(run.steps.slice(0, position).flatMap((done, index) => done.writes.map(([name]) => [name, index])));
    const latest = [...registers.keys()].sort((a, b) => (age.get(b) ?? -1) - (age.get(a) ?? -1)).slice(0, 64);
    for (const name of latest.sort(new Intl.Collator("en", { numeric: true }).compare)) {
      const isCulprit = position - 1 === run.culprit && written.has(name);
      this.valueRow(isCulprit ? "differs" : written.has(name) ? "written" : "", name, registers.get(name), exec);
    }
    const changed = this.grid.querySelector(".differs, .written");
    if (changed) this.grid.scrollTop = changed.offsetTop - this.grid.clientHeight / 2;
  }

  valueRow(className, name, values, exec) {
    const value = (lane) => values[values.length === 1 ? 0 : lane];
    const kind = values.length === 1 ? "scalar" : "vector";
    this.row(`${className} ${kind}`, name, value(this.shared.lane), (cell, lane) => {
      cell.title = `${name}, lane ${lane}: ${value(lane)}`;
      if (className === "differs" && hasLane(this.shared.wrong, lane)) cell.className = "wrong";
      else if (value(lane) === "undefined") cell.className = "undefined";
      else cell.style.background = colour(value(lane));
      cell.classList.toggle("inactive", values.length > 1 && !hasLane(exec, lane));
    });
  }

  row(className, name, value, paint) {
    const row = add(this.grid, "div", `row ${className}`);
    add(row, "span", "", name).title = name;
    add(row, "span", "", value);
    const lanes = add(row, "div", "lanes");
    for (let lane = 0; lane < this.shared.waveSize; lane++) {
      const cell = add(lanes, "i");
      paint(cell, lane);
      cell.classList.toggle("chosen", lane === this.shared.lane && name !== "");
      cell.onclick = () => this.shared.choose(lane);
    }
  }
}

for (const root of document.querySelectorAll(".sides")) {
  const { runs, ...shared } = JSON.parse(root.dataset.replay);
  const sides = runs.map((run) => new Side(root, run, shared));
  shared.choose = (lane) => {
    shared.lane = lane;
    sides.forEach((side) => side.draw());
  };
  sides.forEach((side) => side.go(side.position));
}
