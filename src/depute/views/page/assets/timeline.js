// The list of agents. Only the rows in view exist, so its cost does not grow with the run.

const SPARE_ROWS = 8;
const THINNEST_BAR = 0.35;

const svgElement = (tag, attributes) =>
  withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

const band = (left, width, top, height) => `M${left} ${top}h${width}v${height}h${-width}z`;

/** What is left of the spans without their openings in the queue. */
function afterQueue({ stretches, queued }) {
  const waits = new Map(queued);
  return stretches.map(([began, ended]) => [waits.get(began) ?? began, ended]).filter(([from, to]) => from < to);
}

class Timeline {
  #box = byId("agents");
  #list = byId("rows");
  #agents;
  #onChoose;
  #onOpen;
  #axis;
  #backdrop;
  #filter;
  #shown = [];
  #drawn = new Map();
  #folded = new Set();
  chosen = null;

  constructor(agents, { onChoose, onOpen }) {
    this.#agents = agents;
    this.#onChoose = onChoose;
    this.#onOpen = onOpen;
    this.#box.addEventListener("scroll", () => this.#drawRows());
    this.#box.addEventListener("keydown", (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === "Enter") onOpen();
      else if (this.#move(event.key)) event.preventDefault();
    });
    new ResizeObserver(() => this.#redraw()).observe(this.#box);
  }

  /** `matches` is null when nothing is filtered. `order` names a figure, or is empty for the tree. */
  show({ periods, matches, order }) {
    this.#axis = new Axis(periods);
    this.#filter = { matches, order };
    this.#box.scrollTop = 0;
    this.#arrange();
  }

  choose(agent) {
    if (!agent) return;
    const isNew = agent !== this.chosen;
    this.chosen = agent;
    let wasFolded = false;
    for (let above = agent.above; above; above = above.above) wasFolded = this.#folded.delete(above) || wasFolded;
    if (wasFolded) this.#arrange();
    this.#scrollTo(agent);
    this.#drawRows();
    if (isNew) this.#onChoose(agent);
  }

  /** After a filter, the first match stands in for a choice that no longer matches. */
  chooseAMatch() {
    const matches = this.#filter.matches ?? (() => true);
    this.choose(this.chosen && matches(this.chosen) ? this.chosen : this.#shown.find(matches));
  }

  get #isTree() {
    return !this.#filter.order;
  }

  get #rowHeight() {
    return parseFloat(getComputedStyle(this.#box).getPropertyValue("--row"));
  }

  #arrange() {
    const { matches, order } = this.#filter;
    const found = matches ? this.#agents.filter(matches) : this.#agents;
    this.#shown = order ? found.toSorted((a, b) => b[order] - a[order]) : this.#asTree(found);
    const all = counted(this.#agents.length, "agent");
    byId("count").textContent = matches ? `${whole(found.length)} of ${all}` : all;
    this.#redraw();
  }

  /** Each match keeps its ancestors, and what lies under a folded agent is left out. */
  #asTree(found) {
    const kept = new Set();
    for (let agent of found) for (; agent && !kept.has(agent); agent = agent.above) kept.add(agent);
    for (const agent of this.#agents) {
      if (agent.above && (this.#folded.has(agent.above) || !kept.has(agent.above))) kept.delete(agent);
    }
    return this.#agents.filter((agent) => kept.has(agent));
  }

  #toggle(agent) {
    if (!this.#folded.delete(agent)) this.#folded.add(agent);
    this.#arrange();
  }

  #move(key) {
    const { chosen } = this;
    const place = this.#shown.indexOf(chosen);
    const page = Math.max(1, Math.floor(this.#box.clientHeight / this.#rowHeight) - 2);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const canFold = this.#isTree && chosen?.below.length > 0;
    if (key in steps) this.choose(this.#shown[Math.max(0, Math.min(this.#shown.length - 1, place + steps[key]))]);
    else if (key !== "ArrowLeft" && key !== "ArrowRight") return false;
    else if (canFold && this.#folded.has(chosen) === (key === "ArrowRight")) this.#toggle(chosen);
    else if (key === "ArrowLeft" && this.#isTree) this.choose(chosen?.above);
    else if (canFold) this.choose(this.#shown[place + 1]);
    return true;
  }

  #scrollTo(agent) {
    const place = this.#shown.indexOf(agent);
    if (place < 0) return;
    const height = this.#rowHeight;
    const room = this.#box.clientHeight - this.#box.firstElementChild.offsetHeight;
    this.#box.scrollTop = Math.min(place * height, Math.max(this.#box.scrollTop, (place + 1) * height - room));
  }

  #redraw() {
    this.#drawn.clear();
    this.#list.replaceChildren();
    this.#list.style.height = `${this.#shown.length * this.#rowHeight}px`;
    this.#drawAxis();
    this.#drawRows();
  }

  #drawAxis() {
    const lane = byId("axis");
    const { pauses } = this.#axis;
    const ticks = this.#axis.ticks(lane.clientWidth);
    const at = (mark, left, width) => {
      Object.assign(mark.style, { left: `${left}%`, width: width ? `${width}%` : "" });
      return mark;
    };
    const pauseMark = ({ left, width, seconds }) =>
      at(withAttributes(element("span.pause"), { title: `Idle for ${duration(seconds)}` }), left, width);
    lane.replaceChildren(...pauses.map(pauseMark), ...ticks.map(({ left, label }) => at(element("span.tick", label), left)));
    byId("pause-key").hidden = !pauses.length;
    this.#backdrop = {
      grid: ticks.map(({ left }) => `M${left} 0v10`).join(""),
      pauses: pauses.map(({ left, width }) => band(left, width, 0, 10)).join(""),
    };
  }

  #drawRows() {
    const height = this.#rowHeight;
    const first = Math.max(0, Math.floor(this.#box.scrollTop / height) - SPARE_ROWS);
    const wanted = this.#shown.slice(first, first + Math.ceil(innerHeight / height) + 2 * SPARE_ROWS);
    this.#drawn = new Map(wanted.map((agent) => [agent, this.#drawn.get(agent) ?? this.#row(agent)]));
    for (const [agent, row] of this.#drawn) row.ariaSelected = agent === this.chosen;
    this.#list.style.paddingTop = `${first * height}px`;
    const rows = [...this.#drawn.values()];
    const isSame = rows.length === this.#list.childElementCount && rows[0] === this.#list.firstElementChild;
    if (!isSame) this.#list.replaceChildren(...rows);
    this.#box.setAttribute("aria-activedescendant", this.#drawn.get(this.chosen)?.id ?? "");
  }

  #row(agent) {
    const depth = this.#isTree ? agent.depth : 0;
    const canFold = this.#isTree && agent.below.length > 0;
    const twisty = element("span.twisty");
    const doubts = agent.unverified > 0 && `${whole(agent.unverified)} unverified`;
    const who = element(
      "span.who",
      twisty,
      statusMark(agent.status),
      element("span.name", agent.name),
      agent.status !== "completed" && element("span.tag", agent.cause ?? agent.status),
      doubts && element("span.tag.doubt", doubts),
      element("span.about", agent.about),
    );
    who.style.setProperty("--depth", depth);
    const saved = agent.saved === null ? NOTHING : compact(agent.saved);
    const figures = [duration(agent.seconds), cost(agent), compact(agent.tokens), saved];
    const row = element(
      "div.row",
      withAttributes(who, { title: `${agent.name}: ${agent.about}` }),
      element("span.lane", this.#bars(agent)),
      element("span.figures", figures.map((figure) => element("span", figure))),
    );
    row.classList.toggle("context", this.#filter.matches?.(agent) === false);
    row.addEventListener("click", (event) => {
      const wasChosen = agent === this.chosen;
      this.choose(agent);
      if (canFold && event.target === twisty) this.#toggle(agent);
      else if (wasChosen) this.#onOpen();
    });
    return withAttributes(row, {
      id: `row-${agent.place}`,
      role: "treeitem",
      "aria-level": depth + 1,
      "aria-expanded": canFold ? !this.#folded.has(agent) : null,
      "aria-label": [agent.name, agent.status, doubts, agent.about, ...figures.slice(0, 2)].filter(Boolean).join(", "),
      "data-color": agent.color,
      "data-status": agent.status,
    });
  }

  #bars(agent) {
    const bands = (spans, top, height, thinnest) =>
      spans
        .filter((span) => this.#axis.overlaps(span))
        .map(([began, ended]) => {
          const left = Math.min(this.#axis.place(began), 100 - thinnest);
          return band(left, Math.max(thinnest, this.#axis.place(ended) - left), top, height);
        })
        .join("");
    const layers = {
      ...this.#backdrop,
      queued: bands(agent.queued, 4.7, 0.6, 0),
      stretches: bands(afterQueue(agent), 3, 4, THINNEST_BAR),
      requests: bands(agent.requests, 3, 4, 0),
    };
    const picture = svgElement("svg", { viewBox: "0 0 100 10", preserveAspectRatio: "none", "aria-hidden": true });
    picture.append(...Object.entries(layers).map(([name, d]) => svgElement("path", { class: name, d })));
    return picture;
  }
}
