// Draws the trees that `prose.py` makes of Markdown.

const PROSE_ELEMENTS = new Map([
  ...["p", "ul", "li", "blockquote", "pre", "code", "strong", "em", "s", "br", "hr"].map((tag) => [tag, tag]),
  ...["thead", "tbody", "tr", "th", "td"].map((tag) => [tag, tag]),
  // A report's headings rank below the page's own.
  ...["h4", "h4", "h5", "h6", "h6", "h6"].map((tag, place) => [`h${place + 1}`, tag]),
  ["link", "span.link"],
  ["aside", "span.muted"],
]);

function cited(verdict, words) {
  const isVerified = verdict === "verified";
  const title = isVerified ? "Verified: the agent saw this" : "Unverified: the agent never saw this";
  const sign = element("span.verdict", isVerified ? "\u2713" : "unverified");
  return withAttributes(element(`span.cited.${verdict}`, words, sign), { title });
}

function proseNode(node) {
  if (typeof node === "string") return node;
  const [kind, ...rest] = node;
  const children = rest.map(proseNode);
  if (kind === "verified" || kind === "unverified") return cited(kind, children);
  if (kind === "ol") return withAttributes(element("ol", children.slice(1)), { start: children[0] });
  if (kind === "table") return element("div.wide", element("table", children));
  return element(PROSE_ELEMENTS.get(kind) ?? "span", children);
}

const prose = (nodes) => element("div.prose", nodes.map(proseNode));
