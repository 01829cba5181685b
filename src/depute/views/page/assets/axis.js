// Where a moment lies across the timeline, from 0 to 100. Each pause between periods takes a sliver.

const PAUSE_WIDTH = 3;
const ALL_PAUSES_WIDTH = 25;
const LABEL_PIXELS = 72;
const TICK_SECONDS = [0.001, 0.01, 0.1, 1]
  .flatMap((unit) => [unit, unit * 2, unit * 5])
  .concat(10, 15, 30, [60, 3600].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)));

class Axis {
  constructor(periods) {
    const pauses = Math.max(0, periods.length - 1);
    this.pause = pauses && Math.min(PAUSE_WIDTH, ALL_PAUSES_WIDTH / pauses);
    this.scale = (100 - this.pause * pauses) / (lengthOf(periods) || 1);
    let left = 0;
    this.periods = periods.map(([began, ended]) => {
      const period = { began, ended, left, right: left + (ended - began) * this.scale };
      left = period.right + this.pause;
      return period;
    });
  }

  overlaps([began, ended]) {
    return ended >= this.periods[0].began && began <= this.periods.at(-1).ended;
  }

  place(time) {
    const period = this.periods.findLast((each) => each.began <= time) ?? this.periods[0];
    return Math.min(period.right, period.left + Math.max(0, time - period.began) * this.scale);
  }

  /** One period is marked in time since its start, and several by the clock. */
  ticks(pixels) {
    const room = (100 * LABEL_PIXELS) / Math.max(pixels, LABEL_PIXELS);
    if (this.periods.length === 1) {
      const step = TICK_SECONDS.find((each) => each * this.scale >= room) ?? room / this.scale;
      const length = Math.floor((100 - room * 0.7) / (step * this.scale)) + 1;
      return Array.from({ length }, (_, n) => ({ left: n * step * this.scale, label: n ? duration(n * step) : "0" }));
    }
    const ticks = [];
    for (const { left, began } of this.periods) {
      const fits = left - (ticks.at(-1)?.left ?? -Infinity) >= room && left <= 100 - room * 0.8;
      if (fits) ticks.push({ left, label: clock(began) });
    }
    return ticks;
  }

  get pauses() {
    return this.periods.slice(1).map((next, n) => {
      const { right, ended } = this.periods[n];
      return { left: right, width: this.pause, seconds: next.began - ended };
    });
  }
}
