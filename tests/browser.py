"""Chromium fixture for browser tests. A test module imports `browser` from here."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def launch_chromium(chromium):
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium was not found: install it, or put it on PATH")
    return chromium.launch(executable_path=executable, args=[*OFFLINE_FLAGS, "--disable-gpu"])


# Module scope, because Playwright occupies the thread's event loop, which other test modules need.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright, launch_chromium(playwright.chromium) as instance:
        yield instance
