// Reads the page's data, whose shapes are in `shapes.py`, and joins the parts.

const SETTLING_MS = 200;
const STATUSES = ["running", "queued", "completed", "partial", "failed", "cancelled", "interrupted"];

const run = JSON.parse(document.querySelector("script.index").textContent);
const detailBlocks = document.querySelectorAll("script.detail");
const agents = new Map();

for (const [place, agent] of run.rows.entries()) {
  const above = agents.get(agent.parent);
  above?.below.push(agent);
  Object.assign(agent, {
    place,
    above,
    below: [],
    depth: above ? above.depth + 1 : 0,
    seconds: lengthOf(afterQueue(agent)),
    words: [agent.name, agent.about, agent.id, agent.model, agent.status, agent.cause].join(" ").toLowerCase(),
  });
  agents.set(agent.id, agent);
}

function drawHeader() {
  const { rows, periods } = run;
  const pauses = periods.length > 1 && `in ${periods.length} periods over ${duration(periods.at(-1)[1] - periods[0][0])}`;
  const unfinished = rows.filter((agent) => agent.status !== "completed").length;
  const models = [...new Set(rows.map((agent) => agent.model))];
  document.title = `${run.title} \u00b7 depute`;
  byId("title").textContent = run.title;
  byId("origin").textContent = `${run.is_subtree ? `agent ${rows[0].id} of ` : ""}run ${run.run}`;
  byId("standing").append(badge(run.status));
  if (periods.length) byId("standing").append(element("span.muted", moment(periods[0][0])));
  byId("standing").append(element("span.muted", models.join(", ")));
  byId("totals").append(
    tile("Agents", whole(rows.length), unfinished ? `${whole(unfinished)} not completed` : rows.length > 0 && "all completed"),
    tile("Time", duration(lengthOf(periods)), pauses || "by the clock"),
    tile("Cost", cost(billOf(rows)), billOf(rows).is_unpriced ? "a model has no known price" : "of all agents"),
    tile("Tokens", compact(sum(rows, (agent) => agent.tokens)), "sent and received"),
    tile("Context saved", compact(sum(rows, (agent) => agent.saved ?? 0)), "tokens read, less returned"),
  );
  if (run.warnings.length) byId("warnings").append(batched("div", run.warnings, (text) => notice("failed", text)));
  byId("made").textContent = `Made by depute ${run.version} on ${moment(run.made)}. It holds whole transcripts: read it before you share it.`;
}

function drawResult({ body, data, error }) {
  const content = () => [
    error && notice("partial", error),
    withAttributes(element("div.long", prose(body)), { tabindex: 0 }),
    data && fold(".earlier", "As data", () => block(data)),
  ];
  byId("result").append(section("Result", "", content, true));
  byId("result").hidden = false;
}

function offerThemes() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const other = () => ((root.dataset.theme ?? (system.matches ? "dark" : "light")) === "dark" ? "light" : "dark");
  const label = () => (byId("theme").textContent = other() === "dark" ? "Dark" : "Light");
  byId("theme").addEventListener("click", () => {
    root.dataset.theme = other();
    label();
  });
  system.addEventListener("change", label);
  label();
}

class Filters {
  #pressed = new Map();
  #matches = null;

  constructor() {
    const tests = [
      ...STATUSES.map((status) => [status, (agent) => agent.status === status]),
      ["unverified", (agent) => agent.unverified > 0],
    ];
    for (const [name, test] of tests) {
      const count = run.rows.filter(test).length;
      if (count) byId("statuses").append(this.#chip(name, test, count));
    }
    run.periods.forEach(([began, ended], place) => {
      byId("period").append(new Option(`${place + 1}. ${moment(began)}, ${duration(ended - began)}`, place));
    });
    byId("period").hidden = run.periods.length < 2;
    for (const id of ["search", "order", "period"]) byId(id).addEventListener("input", () => this.apply());
  }

  #chip(name, test, count) {
    const toggle = () => {
      if (!this.#pressed.delete(chip)) this.#pressed.set(chip, test);
      chip.ariaPressed = this.#pressed.has(chip);
      this.apply();
    };
    const chip = button(".chip", toggle, statusMark(name), name, element("span.muted", whole(count)));
    return withAttributes(chip, { "aria-pressed": false });
  }

  apply() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const tests = [...this.#pressed.values()];
    const period = run.periods[byId("period").value];
    const matches = (agent) =>
      words.every((word) => agent.words.includes(word)) &&
      (!tests.length || tests.some((test) => test(agent))) &&
      (!period || agent.stretches.some(([began, ended]) => ended >= period[0] && began <= period[1]));
    this.#matches = words.length || tests.length || period ? matches : null;
    timeline.show({ periods: period ? [period] : run.periods, matches: this.#matches, order: byId("order").value });
    if (timeline.chosen) timeline.chooseAMatch();
  }

  /** Drops every filter, if they hide the agent. */
  letThrough(agent) {
    if (this.#matches?.(agent) !== false) return;
    for (const chip of this.#pressed.keys()) chip.ariaPressed = false;
    this.#pressed.clear();
    byId("search").value = byId("period").value = "";
    this.apply();
  }
}

function showDetail(agent) {
  byId("detail").replaceChildren(detail.draw(agent, JSON.parse(detailBlocks[agent.place].textContent)));
  if (byId("detail").getBoundingClientRect().top < 0) byId("detail").scrollIntoView();
  // Browsers limit how often an address may change, and a key that is held down would pass that.
  const remember = () => timeline.chosen === agent && history.replaceState(null, "", `#${agent.id}`);
  if (location.hash || agent.place) setTimeout(remember, SETTLING_MS);
}

function goTo(agent) {
  filters.letThrough(agent);
  timeline.choose(agent);
  openDetail();
}

function openDetail() {
  byId("detail").focus({ preventScroll: true });
  byId("detail").scrollIntoView();
}

function onKey(event) {
  const isSearching = event.target === byId("search");
  if (event.key === "/" && !isSearching) byId("search").focus();
  else if (isSearching ? ["Enter", "ArrowDown"].includes(event.key) : event.key === "Escape") byId("agents").focus();
  else return;
  event.preventDefault();
}

const agentInAddress = () => agents.get(location.hash.slice(1));

const detail = new Detail(agents, goTo);
const timeline = new Timeline(run.rows, { onChoose: showDetail, onOpen: openDetail });
const filters = new Filters();

drawHeader();
if (run.result) drawResult(run.result);
offerThemes();
filters.apply();
timeline.choose(agentInAddress() ?? run.rows[0]);
byId("detail").hidden = !run.rows.length;
addEventListener("keydown", onKey);
addEventListener("hashchange", () => agentInAddress() && goTo(agentInAddress()));
