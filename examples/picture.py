"""Take the README's picture of the viewer. It needs Chromium."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

EXAMPLES = Path(__file__).resolve().parent

command = [sys.executable, EXAMPLES / "tour.py", "--port", "0", "--json"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as tour, sync_playwright() as playwright:
    try:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1240, "height": 640}, device_scale_factor=1.5)
        page.goto(json.loads(b"".join(tour.stdout.readline() for _ in range(3)))["url"])
        page.get_by_role("searchbox").fill("pages whoever is on call")
        page.get_by_role("link", name="The relay retries a failed charge for ten minutes").click()
        page.get_by_role("heading", name="Evidence").wait_for()
        page.screenshot(path=EXAMPLES.parent / "docs" / "viewer.png")
    finally:
        tour.send_signal(signal.SIGINT)
