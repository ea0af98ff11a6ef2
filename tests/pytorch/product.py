"""The binary under test, and the results inside a page that it wrote."""

import json
import os
import re
from pathlib import Path

BINARY = os.path.abspath(os.environ["FLATLAB"])


def report_in(page):
    text = Path(page).read_text()
    return json.loads(re.search(r'id="flatlab-report"[^>]*>(.*?)</script>', text)[1])
