// Building elements. A string only ever becomes a text node: the page's policy forbids parsing HTML.

const BATCH = 200;

const byId = (id) => document.getElementById(id);

/** `element("p.note", "words", child)`. Arrays are flattened, and what is falsy is left out. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

function withAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) target.setAttribute(name, value);
  }
  return target;
}

function button(selector, onClick, ...children) {
  const made = element(`button${selector}`, ...children);
  made.addEventListener("click", onClick);
  return made;
}

/** Its content is made when it is first opened. */
function fold(selector, summary, makeContent, isOpen = false) {
  const made = element(`details${selector}`, element("summary", summary));
  const fill = () => made.childElementCount > 1 || made.append(element("div.folded", makeContent()));
  made.addEventListener("toggle", fill, { once: true });
  made.open = isOpen;
  if (isOpen) fill();
  return made;
}

/** A long list is drawn a batch at a time. */
function batched(selector, items, draw) {
  const list = element(selector);
  const more = button(".more", () => {
    const first = drawBatch();
    (first.querySelector("summary") ?? withAttributes(first, { tabindex: -1 })).focus();
  });
  function drawBatch() {
    const drawn = items.slice(list.childElementCount, list.childElementCount + BATCH).map(draw);
    list.append(...drawn);
    const left = items.length - list.childElementCount;
    more.hidden = !left;
    more.textContent = `Show more (${left.toLocaleString("en")} left)`;
    return drawn[0];
  }
  drawBatch();
  return element("div", list, more);
}

/** Long text scrolls in a box of its own, which the keyboard can reach. */
const block = (text) => withAttributes(element("pre.block", text), { tabindex: 0 });

const tile = (name, value, remark) =>
  element("div.tile", element("dt", name), element("dd.value", value), remark && element("dd.muted", remark));

const badge = (status) => withAttributes(element("span.badge", statusMark(status), status), { "data-status": status });

const statusMark = (status) => withAttributes(element("i.mark"), { "data-status": status, "aria-hidden": true });
