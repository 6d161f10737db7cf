"""Write the results into the performance page, between <!-- SUITE --> and <!-- /SUITE -->.

The markers are the suites' names and `machine`. A table without its markers is printed.
"""

import argparse
import json
from pathlib import Path

import chart
import tables
from provision import HERE
from run import SUITES


def fill(page: str, marker: str, blocks: list[str]) -> str:
    opening, closing = f"<!-- {marker} -->", f"<!-- /{marker} -->"
    section = "\n\n".join([opening, *filter(None, blocks), closing])
    before, _, rest = page.partition(opening)
    if closing not in rest:
        print(section, end="\n\n")
        return page
    return before + section + rest.partition(closing)[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=HERE / "results", metavar="FOLDER")
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs/performance.md")
    options = parser.parse_args()
    paths = [options.results / f"{suite}.json" for suite in SUITES]
    saved = {path.stem: json.loads(path.read_text()) for path in paths if path.exists()}
    if not saved:
        parser.error(f"no results in {options.results}; run run.py first")
    results = {suite: content["cases"] for suite, content in saved.items()}
    page = options.page.read_text() if options.page.exists() else ""
    for suite, cases in results.items():
        page = fill(page, suite, getattr(tables, suite)(cases))
    # A run without R's peers records nothing about R.
    fullest = max((content["machine"] for content in saved.values()), key=lambda m: len(m["blas"]))
    if page := fill(page, "machine", tables.machine(fullest)):
        options.page.write_text(page)
    chart.draw(results, options.page.parent / "images/speed.png")


if __name__ == "__main__":
    main()
