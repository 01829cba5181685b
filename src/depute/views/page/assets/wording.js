// Numbers and times as a person reads them.

const NOTHING = "\u2013";

const whole = new Intl.NumberFormat("en").format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const lengthOf = (spans) => sum(spans, ([began, ended]) => ended - began);

function cost({ known_usd, is_unpriced }) {
  const dollars = `$${known_usd.toFixed(known_usd < 10 ? 4 : 2)}`;
  if (!is_unpriced) return dollars;
  return known_usd ? `\u2265 ${dollars}` : "unknown";
}

function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${+seconds.toFixed(1)} s`;
  const inTwoUnits = (count, each, large, small) =>
    `${Math.floor(count / each)}${large}${count % each ? ` ${count % each}${small}` : ""}`;
  if (seconds < 3599.5) return inTwoUnits(Math.round(seconds), 60, "m", "s");
  if (seconds < 86370) return inTwoUnits(Math.round(seconds / 60), 60, "h", "m");
  return inTwoUnits(Math.round(seconds / 3600), 24, "d", "h");
}

function timeFormat(options) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (seconds) => format.format(seconds * 1000);
}

const clock = timeFormat({ timeStyle: "medium" });
const moment = timeFormat({ dateStyle: "medium", timeStyle: "medium" });
