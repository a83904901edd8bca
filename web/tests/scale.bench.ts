import type { Locator, Page } from "@playwright/test";
import { button, expect, field, row, section, setting, test } from "./weir";

const report = (what: string, figure: string) => console.log(`${what.padEnd(52)}${figure}`);

async function time(what: string, act: () => Promise<unknown>, shown: Locator) {
  const began = performance.now();
  await act();
  // A wait by Playwright's assertions backs off, and would add up to a second.
  while (!(await shown.first().isVisible())) await new Promise((resolve) => setTimeout(resolve, 10));
  report(what, `${Math.round(performance.now() - began)} ms`);
}

/** Moves something in every frame, and reports how far apart the frames are. */
async function frames(page: Page, what: string, selector: string, pixels: number) {
  const gaps = await page.locator(selector).evaluate(async (element, pixels) => {
    const gaps: number[] = [];
    for (let last = await new Promise(requestAnimationFrame); gaps.length < 240;) {
      if (element.matches(".list")) element.scrollTop += pixels;
      else element.dispatchEvent(new WheelEvent("wheel", { deltaY: pixels, bubbles: true, cancelable: true }));
      const now = await new Promise(requestAnimationFrame);
      gaps.push(now - last);
      last = now;
    }
    return gaps.sort((a, b) => a - b);
  }, pixels);
  report(what, `frames: median ${gaps[120]!.toFixed(0)} ms, 95th percentile ${gaps[228]!.toFixed(0)} ms`);
}

test("a large project", async ({ page }) => {
  const planned = page.waitForResponse(/\/plan/);
  await time("monitor: open, with nothing cached", () => page.goto(setting("BENCH_LINK")), row(page, "TF_CLEAN_0"));
  await planned;
  await frames(page, "monitor: scroll", ".list", 40);
  await time("monitor: filter", () => field(page, "Filter by name").fill("SP_199"), row(page, "SP_199"));
  await time(
    "monitor: from a click on Run to its end",
    () => button(row(page, "SP_199"), "Run").click(),
    row(page, "SP_199").filter({ hasText: "Completed" }),
  );
  await time("runs: open", () => section(page, "Runs"), page.getByRole("table", { name: "Runs" }).getByRole("cell"));
  await frames(page, "runs: scroll, fetching pages", ".list", 80);
  await time("lineage: open", () => section(page, "Lineage"), page.locator(".box"));
  await frames(page, "lineage: pan", ".react-flow__pane", 40);
  await field(page, "Trace a table or flow").pressSequentially("TOP_150");
  await time("lineage: trace a table", () => page.keyboard.press("Enter"), page.locator(".box", { hasText: "ITEMS_150" }));
  expect(await page.locator(".box").count()).toBeLessThan(30);
});
