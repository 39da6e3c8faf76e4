"""The time that Chromium takes to show a gallery: its first picture, and the thumbnails in view with their boxes.

python -m benchmarks.gallery visualizations/
"""

import argparse
import shutil
from pathlib import Path
from statistics import median

from playwright.sync_api import CDPSession, sync_playwright

_SECONDS_UNTIL_SHOWN = """async () => {
    const isReady = (picture) => picture.children.length || picture.getBoundingClientRect().top > innerHeight;
    const pictures = [...document.querySelectorAll("#photo, .card svg")];
    while (!pictures.every(isReady)) await new Promise(requestAnimationFrame);
    await Promise.all([...document.querySelectorAll("image")].map((image) => image.decode()));
    await new Promise(requestAnimationFrame);
    return performance.now() / 1000;
}"""


def _cpu_seconds(session: CDPSession) -> dict[int, float]:
    return {row["id"]: row["cpuTime"] for row in session.send("SystemInfo.getProcessInfo")["processInfo"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gallery", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    seconds, cpu_seconds = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        session = browser.new_browser_cdp_session()
        for _ in range(arguments.runs):
            # Each new page starts with empty caches.
            with browser.new_page() as page:
                before = _cpu_seconds(session)
                page.goto((arguments.gallery / "index.html").absolute().as_uri(), timeout=0)
                seconds.append(page.evaluate(_SECONDS_UNTIL_SHOWN))
                cpu_seconds.append(sum(spent - before.get(id, 0) for id, spent in _cpu_seconds(session).items()))
                count = page.locator("#count").inner_text()
    print(f"{count}: {median(seconds):.2f} s, and {median(cpu_seconds):.2f} s of CPU time in all of Chromium")


if __name__ == "__main__":
    main()
