"""The main paths in Firefox, through its Marionette protocol, since Playwright cannot drive a stock build."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from functools import partial

import pytest

from tests.browser.conftest import TIMEOUT_MS
from validation.servers import find_free_port


class WebDriverError(Exception):
    """Firefox refused a command."""


def retry_until_timeout(operation, error_type):
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while time.monotonic() < deadline:
        with suppress(error_type):
            return operation()
        time.sleep(0.2)
    return operation()


class Firefox:
    """A WebDriver session. A search for an element waits until it exists."""

    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self.read_message()  # the greeting
        self.send_command("NewSession")

    def read_message(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def send_command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        *_, error, result = self.read_message()
        if error:
            raise WebDriverError(f"{name} {parameters}: {error['message']}")
        return result.get("value")

    def find_element(self, xpath):
        # WebDriver's implicit wait would keep searching a page that has since been replaced.
        find = partial(self.send_command, "FindElement", using="xpath", value=xpath)
        (element_id,) = retry_until_timeout(find, WebDriverError).values()
        return element_id

    def send_click(self, xpath):
        self.send_command("ElementClick", id=self.find_element(xpath))

    def send_keys(self, xpath, text):
        self.send_command("ElementSendKeys", id=self.find_element(xpath), text=text)

    def get_text(self, xpath):
        return self.send_command("GetElementText", id=self.find_element(xpath))


@pytest.fixture(scope="module")
def firefox(require, tmp_path_factory):
    executable = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    profile, port = tmp_path_factory.mktemp("firefox"), find_free_port()
    # Without DNS, the browser's own background services reach no host.
    preferences = {"marionette.port": port, "network.dns.disabled": True}
    (profile / "user.js").write_text(
        "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    )
    command = [executable, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            connect = partial(socket.create_connection, ("127.0.0.1", port), TIMEOUT_MS / 1000)
            with retry_until_timeout(connect, ConnectionRefusedError) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()


def test_calculator_applies_advice(firefox, service):
    firefox.send_command("Navigate", url=f"{service.url}/design?solve_for=replicates&theta=1.3")
    firefox.send_click("//button[@data-advice]")
    assert "80%" in firefox.get_text("//*[@id='verdict']//h2[contains(., 'you need')]")
    firefox.find_element("//*[@data-figure='power-map']//*[@class='legend']")
    firefox.send_keys("//*[@id='design-maf']", "lots")
    assert "plain number" in firefox.get_text("//*[@id='problems']/p")


def test_upload_with_an_edited_sample_sheet_gives_a_searchable_result(firefox, service, counts):
    firefox.send_command("Navigate", url=f"{service.url}/analyze")
    firefox.send_keys("//*[@id='files']", str(counts["reporter"]))
    firefox.send_click("//input[@aria-label='Use rna10']")
    firefox.find_element("//*[@id='input-summary'][contains(., '9 RNA replicates')]")
    firefox.send_click("//*[@id='run']")

    firefox.find_element("//*[@data-figure='volcano']//*[contains(@class, 'point')][@d]")
    assert "1 DNA and 9 RNA samples" in firefox.get_text("//*[@id='methods']")
    firefox.send_keys("//input[@name='search']", "variant299")
    firefox.send_click("//*[@data-status='Rows 1–1 of 1 that match, among 300']//tbody//button")
    firefox.find_element("//dialog//*[@data-figure='posterior']//*[@class='main-svg']")
    assert firefox.get_text("//*[@id='variant-name']") == "variant299"
    assert "search=variant299" in firefox.send_command("GetCurrentURL")
