"""Takes the pictures under docs/images/ from a real report. Needs `chromium` on PATH.

wirecheck mock --port 8000 --fault tool-index-missing &
wirecheck check http://127.0.0.1:8000/v1 --contract agent --html report.html
python scripts/draw_pictures.py report.html tools.index_missing
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
_WIDTH, _HEIGHT = 1200, 686


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("report", type=Path)
    parser.add_argument("result", help="the id of the result to open")
    given = parser.parse_args()
    with sync_playwright() as driver, driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
        page = browser.new_page(viewport={"width": _WIDTH, "height": _HEIGHT}, device_scale_factor=1.5)
        page.goto(given.report.resolve().as_uri())
        page.screenshot(path=IMAGES / "report.png")
        entry = page.locator(f'[id="{given.result}"]')
        entry.locator("summary").first.click()
        entry.locator(".raw").wait_for()
        entry.screenshot(path=IMAGES / "evidence.png", style=".toolbar { display: none } pre { max-height: 9rem }")


if __name__ == "__main__":
    main()
