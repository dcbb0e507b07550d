// Keeps the open page up to date. A page is {element, load(), draw(data)}, and may have close().

const period = 2000;
const pointerRest = 600;

let pointerBusyUntil = 0;
addEventListener("pointermove", (event) => {
  if (event.buttons || event.target.closest?.("tbody")) pointerBusyUntil = performance.now() + pointerRest;
});

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Live {
  paused = false;
  #page;
  #report;
  #timer;
  /** Counts refreshes, so that one that has been overtaken draws nothing. */
  #turn = 0;

  /** report is told of each refresh: with nothing if it worked, else with its error. */
  constructor(report) {
    this.#report = report;
  }

  watch(page) {
    this.#page?.close?.();
    this.#page = page;
    this.refresh();
  }

  /** Loads at once, even while paused. */
  refresh = () => this.#refresh({ asked: true });

  async #refresh({ asked }) {
    const turn = ++this.#turn;
    const page = this.#page;
    clearTimeout(this.#timer);
    if (!page) return;
    const began = performance.now();
    let took = 0;
    try {
      if (asked || !(this.paused || document.hidden)) {
        const data = await page.load();
        took = performance.now() - began;
        // Rows must not move under a pointer that is on its way to one.
        while (!asked && performance.now() < pointerBusyUntil) await sleep(100);
        if (turn !== this.#turn) return;
        page.draw(data);
        this.#report();
      }
    } catch (error) {
      if (turn !== this.#turn) return;
      this.#report(error);
    }
    // A server that is slow to answer is asked less often.
    this.#timer = setTimeout(() => this.#refresh({ asked: false }), Math.max(period, 3 * took));
  }
}
