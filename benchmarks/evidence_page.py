"""How much slower the evidence page is with 2,000 tasks than with 20, in headless Chromium.

The two pages take turns in one run. A step is timed inside the page, up to the end of the next frame.
"""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from caliper_ci.results.result import Status
from tests.report.page.conftest import QUIET
from tests.report.page.runs import MadeSuite, MadeTask, call, output, write_run

SIZES, TASKS_IN_A_SUITE, ROUNDS = (20, 2000), 20, 9
STEPS = """async () => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const timed = async (act) => {
    await new Promise((done) => setTimeout(done, 200));
    const start = performance.now();
    await act();
    await painted();
    return performance.now() - start;
  };
  const type = (text) => () => {
    const box = document.getElementById("filter-text");
    box.value = text;
    box.dispatchEvent(new Event("input"));
  };
  const go = (address) => () => new Promise((done) => {
    addEventListener("hashchange", done, { once: true });
    location.hash = address;
  });
  await painted();
  const times = { "Load the whole page": performance.now() };
  document.getElementById("tasks").scrollIntoView();
  times["Filter"] = await timed(type("task 7"));
  times["Clear the filter"] = await timed(type(""));
  times["Open a task"] = await timed(go("#task-1"));
  times["Go back"] = await timed(go("#results"));
  const [firstPaint] = performance.getEntriesByName("first-contentful-paint");
  return { "Show the verdict": firstPaint.startTime, ...times };
}"""


def write_page(folder: Path, tasks: int) -> Path:
    """One task in 20 regressed. Each has a pair of attempts of 10 steps."""
    shared = [call(command="cat notes.txt"), output("A line of the notes.\n" * 10)] * 4
    turns = {arm: [*shared, call(command=f"echo {arm}"), output(arm)] for arm in ("base", "head")}
    statuses = [Status.REGRESSED, *[Status.UNCHANGED] * (TASKS_IN_A_SUITE - 1)]
    made = [MadeTask(f"Task {n}", status, turns=turns) for n, status in enumerate(statuses)]
    suites = [MadeSuite(made, f"skill{n}") for n in range(tasks // TASKS_IN_A_SUITE)]
    started = time.monotonic()
    page = write_run(folder, suites) / "evidence.html"
    seconds, megabytes = time.monotonic() - started, page.stat().st_size / 1e6
    print(f"{tasks:,} tasks: a page of {megabytes:.2f} MB, and {seconds:.1f} s to write the whole folder.")
    return page


def time_steps(browser: Browser, file: Path) -> dict[str, float]:
    with browser.new_page() as page:
        page.goto(file.as_uri())
        return page.evaluate(STEPS)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        files = [write_page(Path(name, str(size)), size) for size in SIZES]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        rounds = [[time_steps(browser, file) for file in files] for _ in range(ROUNDS)]
    print(f"| Step | {SIZES[0]:,} tasks | {SIZES[1]:,} tasks | Ratio |\n|---|--:|--:|--:|")
    for step in rounds[0][0]:
        small, large = (median(times[step] for times in own) for own in zip(*rounds, strict=True))
        print(f"| {step} | {small:.0f} ms | {large:.0f} ms | {large / small:.1f} |")


if __name__ == "__main__":
    main()
