// The chosen agent: its figures, its reports, what it did, and its transcript.

const SHORT_LIST = 12;
const SHORT_TASK = 600;
const STEP_NAMES = { asked: "Asked", told: "Told", said: "Said", remark: "Note", end: "Ended" };
const WITHOUT_RECEIPT = {
  queued: "It was waiting for its turn when this page was made.",
  running: "It was still at work when this page was made.",
  interrupted: "Its process ended before it did. The command depute resume takes it up again.",
};

const notice = (status, text) => withAttributes(element("p.notice", text), { "data-status": status });

function section(title, count, makeContent, isOpen) {
  const summary = [element("h3", title), count && element("span.muted", count)];
  return fold(".section", summary, makeContent, isOpen);
}

const listSection = (title, items, draw) =>
  items.length > 0 &&
  section(title, whole(items.length), () => batched("ul.items", items, draw), items.length <= SHORT_LIST);

function citations(all) {
  if (!all.length) return null;
  const [unverified, verified] = ["unverified", "verified"].map((verdict) => all.filter((each) => each.verdict === verdict));
  const summary = [
    "Citations",
    verified.length > 0 && element("span.pill.good", `${whole(verified.length)} verified`),
    unverified.length > 0 && element("span.pill.bad", `${whole(unverified.length)} unverified`),
  ];
  const draw = ({ ref, verdict }) =>
    element("li", element(`span.pill.${verdict === "verified" ? "good" : "bad"}`, verdict), element("code", ref));
  const content = () => [
    element("p.muted", "Verified means that the agent really saw that line or code, not that its claim is true."),
    batched("ul.items", [...unverified, ...verified], draw),
  ];
  return fold(".citations", summary, content, unverified.length > 0);
}

const report = (account) => [
  account.body.length ? prose(account.body) : element("p.muted", "It wrote no report."),
  citations(account.citations),
];

function earlierReport(account) {
  const content = () => [account.error && notice(account.status, account.error), ...report(account)];
  return element("li", fold(".earlier", [moment(account.time), badge(account.status)], content));
}

function command({ command: text, exit }, isAtWork) {
  const unfinished = isAtWork ? "no exit yet" : "cut short";
  const pill = element(`span.pill.${exit === 0 ? "good" : "bad"}`, exit === null ? unfinished : `exit ${exit}`);
  return element("li", pill, element("code", text));
}

const file = (path) => element("li", element("code", path));

const denial = (each) =>
  element("li", element("span.pill.bad", each.tool), element("div", element("p", each.reason), block(each.arguments)));

class Detail {
  #agents;
  #goTo;

  /** `agents` maps ids to agents, and `goTo` chooses one. */
  constructor(agents, goTo) {
    this.#agents = agents;
    this.#goTo = goTo;
  }

  draw(agent, detail) {
    const { deeds, accounts, steps, facts } = detail;
    const hasEnded = !(agent.status in WITHOUT_RECEIPT);
    const latest = hasEnded ? accounts.at(-1) : null;
    const earlier = hasEnded ? accounts.slice(0, -1) : accounts;
    const why = hasEnded ? latest.error : WITHOUT_RECEIPT[agent.status];
    const task = steps.findLast((step) => step.kind === "asked");
    const taskName = task === steps.find((step) => step.kind === "asked") ? "Task" : "Latest message";
    const fact = ([name, value]) => element("li", element("span.muted", name), element("code", value));
    const isAtWork = !hasEnded && agent.status !== "interrupted";
    const parts = [
      this.#heading(agent),
      why && notice(agent.status, why),
      this.#figures(agent, detail),
      task && section(taskName, "", () => element("p.task", task.text), task.text.length <= SHORT_TASK),
      latest && section("Report", "", () => report(latest), true),
      listSection("Earlier reports", earlier, earlierReport),
      listSection("Commands", deeds.commands, (each) => command(each, isAtWork)),
      listSection("Changed files", deeds.changed, file),
      listSection("Uncommitted edits that it overwrote", deeds.overwritten, file),
      listSection("Discarded files", deeds.discarded, file),
      listSection("Denials", deeds.denials, denial),
      facts.length > 0 && section("Its work", "", () => element("ul.items", facts.map(fact)), true),
      section("Transcript", counted(steps.length, "step"), () => this.#transcript(detail), true),
    ];
    return withAttributes(element("article", parts), { "data-color": agent.color });
  }

  #link(agent) {
    const link = button(".agent", () => this.#goTo(agent), element("span.name", agent.name), element("span.about", agent.about));
    return withAttributes(link, { "data-color": agent.color ?? "" });
  }

  #heading(agent) {
    return [
      element("div.standing", element("h2.name", agent.name), badge(agent.status)),
      element(
        "p.standing.muted",
        element("code", agent.id),
        element("span", agent.model),
        element("span", moment(agent.stretches[0][0])),
        agent.above && element("span.parent", "started by", this.#link(agent.above)),
      ),
    ];
  }

  #figures(agent, { usage, deeds, accounts, tokens_read, tokens_returned }) {
    const family = [agent];
    for (const member of family) for (const child of member.below) family.push(child);
    const cached = usage.cache_read_input_tokens;
    const balance = `${whole(tokens_read)} read, ${whole(tokens_returned)} returned`;
    return element(
      "dl.tiles",
      tile("Time", duration(agent.seconds), `${counted(deeds.turns, "turn")}, ${counted(deeds.calls, "call")}`),
      tile("Cost", cost(agent), family.length > 1 && `${cost(billOf(family))} with subagents`),
      tile("Tokens", whole(agent.tokens), `${whole(usage.output_tokens)} output${cached ? `, ${whole(cached)} cached` : ""}`),
      tile("Context saved", agent.saved === null ? NOTHING : whole(agent.saved), accounts.length ? balance : "no report yet"),
    );
  }

  #transcript(detail) {
    const steps = batched("ol.steps", detail.steps, (step) => element("li", this.#step(step, detail)));
    const setAll = (isOpen) => () => steps.querySelectorAll("details.step").forEach((each) => (each.open = isOpen));
    return [element("div.actions", button("", setAll(true), "Unfold all"), button("", setAll(false), "Fold all")), steps];
  }

  #step(step, { accounts }) {
    const summary = [
      element("span.kind", step.tool || STEP_NAMES[step.kind]),
      element("span.about", step.title),
      step.note && element(`span.pill${step.is_wrong ? ".bad" : ""}`, step.note),
      withAttributes(element("time.muted", clock(step.time)), { title: moment(step.time) }),
    ];
    const content = () => {
      const body = step.body ?? accounts[step.account]?.body;
      const related = (step.agents ?? []).map((id) => this.#agents.get(id)).filter(Boolean);
      const parts = [
        step.arguments && block(step.arguments),
        body ? prose(body) : step.text && block(step.text),
        related.length > 0 && batched("div.related", related, (agent) => this.#link(agent)),
      ];
      return parts.some(Boolean) ? parts : element("p.muted", "There is no more to it.");
    };
    return fold(`.step.${step.kind}${step.is_wrong ? ".wrong" : ""}`, summary, content);
  }
}

const billOf = (agents) => ({
  known_usd: sum(agents, (agent) => agent.known_usd),
  is_unpriced: agents.some((agent) => agent.is_unpriced),
});
